"""The inputs that `hunt` may try: learned URLs, annotated values, and new combinations of their parts."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import zip_longest
from random import Random
from urllib.parse import quote

from ctxload_assets.sessions.endpoints import REST
from ctxload_assets.tailor.plan import SAFE_METHODS, Plan, Template, sendable
from ctxload_assets.tailor.templates import variables

ENDPOINT, PATH = "endpoint", "path"
PLACEHOLDER = re.compile(r"\{\{(.*?)\}\}")
_MOST_VALUES, _RANGE_VALUES = 2000, 100


@dataclass(frozen=True)
class Input:
    """A request like the plan's row `request`, with this `url` and with `pins` as the annotated values.

    In `url`, `{{name}}` is a value that only the driver knows. `route` is empty for the rest endpoint.
    """

    method: str
    host: str | None
    route: str
    url: str
    pins: tuple[tuple[str, str], ...] = ()
    request: int = field(default=0, compare=False)

    @property
    def endpoint(self) -> str:
        return f"{self.method} {self.route or '(rest)'}"

    @cached_property
    def traits(self) -> dict[str, str]:
        """What rules can speak of: `endpoint`, a path's `{id}`, a query's `sort`, a body's `{{product}}`."""
        path, _, query = self.url.partition("?")
        segments = path.split("/")
        found = {ENDPOINT: self.endpoint} | ({} if self.route else {PATH: path})
        found |= {
            f"{{{name}}}": segments[at] for at, name in variables(self.route).items() if at < len(segments)
        }
        for name, _, value in (pair.partition("=") for pair in query.split("&") if pair):
            found["?" * (name in (ENDPOINT, PATH)) + name] = value
        found |= {f"{{{{{name}}}}}": quote(value, "") for name, value in self.pins}
        return {name: value for name, value in found.items() if name and "{{" not in value}

    @property
    def label(self) -> str:
        pins = ", ".join(f"{name}={value}" for name, value in self.pins)
        return f"{self.method} {self.host or ''}{self.url}" + f" with {pins}" * bool(pins)

    def with_trait(self, name: str, donor: "Input") -> "Input":
        """This input with the donor's value for one trait."""
        if name.startswith("{{"):
            pins = dict(self.pins) | {name[2:-2]: dict(donor.pins)[name[2:-2]]}
            return replace(self, pins=tuple(pins.items()))
        (path, _, query), value = self.url.partition("?"), donor.traits[name]
        if name.startswith("{"):
            at = next(at for at, variable in variables(self.route).items() if variable == name[1:-1])
            path = "/".join(value if place == at else part for place, part in enumerate(path.split("/")))
        else:
            pairs = {pair.partition("=")[0]: pair for pair in query.split("&") if pair}
            query = "&".join((pairs | {name.lstrip("?"): f"{name.lstrip('?')}={value}"}).values())
        return replace(self, url=path + "?" * bool(query) + query)


def names_in(*templates: Template | None) -> list[str]:
    return list(
        dict.fromkeys(part[0] for one in templates for part in one or () if not isinstance(part, str))
    )


def plan_inputs(plan: Plan, rng: Random, learned: Iterable[tuple[str, str, str]] = ()) -> list[Input]:
    """Only what the plan itself would send. `learned` adds `endpoint, method, url` that its pools did not draw."""
    requests, used = plan.requests, {request for group in plan.groups for request in group.request}
    by_recipe: dict[int, list[Input]] = defaultdict(list)
    plain: dict[tuple[str, str], Input] = {}
    for row in sorted(row for row in used if requests.sent[row]):
        endpoint, parts = requests.endpoint[row], requests.template[row] or [requests.url[row]]
        url = "".join(part if isinstance(part, str) else f"{{{{{part[0]}}}}}" for part in parts)
        route = "" if endpoint == REST else plan.endpoints[endpoint].partition(" ")[2]
        one = Input(requests.method[row], requests.host[row], route, url, request=row)
        by_recipe[requests.recipe[row]].append(one)
        if one.method in SAFE_METHODS and not one.host and not requests.template[row]:
            plain.setdefault((plan.endpoints[endpoint], one.method), one)
    for name, method, url in learned:
        if like := plain.get((name, method)):
            url = sendable(url)
            by_recipe[requests.recipe[like.request]].append(replace(like, url=url))
    choices = _choices(plan, rng)
    inputs = (
        one
        for recipe, alike in by_recipe.items()
        for one in _pinned(list(dict.fromkeys(alike)), names_in(plan.recipes[recipe].body), choices)
    )
    return list(dict.fromkeys(inputs))


def _choices(plan: Plan, rng: Random) -> dict[str, list[str]]:
    """The annotated values that may be chosen freely. Those of an account or a header must stay the session's."""
    in_headers = names_in(*(template for recipe in plan.recipes for _, template in recipe.headers))
    in_bodies = names_in(*(recipe.body for recipe in plan.recipes))
    accounts = {name.partition(".")[0] for name in (*in_headers, *in_bodies)}
    found = {}
    for name, value in plan.values.items():
        if value.per_session or name in in_headers:
            continue
        if value.kind == "list":
            found[name] = rng.sample(value.choices, min(len(value.choices), _MOST_VALUES))
        elif value.kind == "row" and name.partition(".")[0] not in accounts:
            found[name] = value.choices[:_MOST_VALUES]
        elif value.kind == "random":
            span = range(value.low, value.high + 1)
            drawn = [value.low, value.high, *rng.sample(span, min(len(span), _RANGE_VALUES))]
            found[name] = list(map(str, dict.fromkeys(drawn)))
    return found


def _pinned(inputs: Sequence[Input], in_body: list[str], choices: dict[str, list[str]]) -> Iterator[Input]:
    """Every input and every value at least once, without all their pairs."""
    names = [name for name in (*in_body, *PLACEHOLDER.findall(inputs[0].url)) if name in choices]
    for number in range(max([len(inputs), *(len(choices[name]) for name in names)])):
        one = inputs[number % len(inputs)]
        drawn = {name: of[number % len(of)] for name, of in choices.items()}
        url = one.url
        for name, value in drawn.items():
            url = url.replace(f"{{{{{name}}}}}", quote(value, ""))
        yield replace(one, url=url, pins=tuple((name, drawn[name]) for name in in_body if name in drawn))


def interleaved(lists: Iterable[Iterable[Input]]) -> list[Input]:
    return [one for row in zip_longest(*lists) for one in row if one]


def exploring_order(inputs: Sequence[Input], rng: Random) -> list[Input]:
    """At random, but with the endpoints in turn, and in each one first the inputs that show a new value."""
    ranked: dict[str, tuple[list[Input], list[Input]]] = defaultdict(lambda: ([], []))
    seen: set[tuple[str, ...]] = set()
    for one in rng.sample(inputs, len(inputs)):
        values = {(one.endpoint, *trait) for trait in one.traits.items()}
        ranked[one.endpoint][values <= seen].append(one)
        seen |= values
    return interleaved(new + rest for new, rest in ranked.values())


class Crossings:
    """Inputs that nobody has sent, from values that somebody has. A write's URL is never changed."""

    def __init__(self, inputs: Sequence[Input], rng: Random) -> None:
        self._rng = rng
        self._donors: dict[tuple[object, ...], dict[str, dict[str, Input]]] = defaultdict(dict)
        for one in inputs:
            for name, value in one.traits.items():
                free = name.startswith("{{") or (one.method in SAFE_METHODS and one.route)
                if free and name != ENDPOINT:
                    owner = self._owners(one)[name.startswith("{")]
                    self._donors[owner].setdefault(name, {}).setdefault(value, one)

    def _owners(self, one: Input) -> list[tuple[object, ...]]:
        """Sibling routes such as /category/hats and /category/bags share their query values."""
        siblings = one.route.rpartition("/")[0] or one.route
        return [(one.method, one.host, siblings, one.route.count("/")), (one.host, one.endpoint)]

    def near(self, one: Input, per_trait: int) -> list[Input]:
        """Inputs that differ in one trait. A number's extremes come first, since cost tends to follow size."""
        lists = []
        for name, donors in (item for owner in self._owners(one) for item in self._donors[owner].items()):
            if (name.startswith("{") and name not in one.traits) or f"{name}={{{{" in one.url:
                continue
            values = self._rng.sample(list(donors), min(len(donors), per_trait))
            if numbers := [value for value in donors if value.isdecimal() and len(value) < 16]:
                values = [max(numbers, key=int), min(numbers, key=int), *values]
            others = (value for value in dict.fromkeys(values) if value != one.traits.get(name))
            lists.append([one.with_trait(name, donors[value]) for value in others])
        return interleaved(lists)
