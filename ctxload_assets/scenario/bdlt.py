"""Load tests in plain English: the sentences of `bdlt.lark`, turned into a scenario."""

from datetime import date, datetime, time
from functools import cache
from typing import Any

from lark import Lark, Token, Transformer, UnexpectedInput, v_args
from lark.exceptions import VisitError
from pydantic import ValidationError

from ctxload_assets.documents import MAX_YAML_BYTES, Source, describe_problem
from ctxload_assets.errors import InputError
from ctxload_assets.scenario.bdlt_words import (
    comparison_of,
    duration_of,
    expectations,
    gate_text,
    metric_of,
    number_of,
)
from ctxload_assets.scenario.events import EVENTS, FacetEvent
from ctxload_assets.scenario.exploration import parameter_key, steps_between
from ctxload_assets.scenario.gates import parse_gate
from ctxload_assets.scenario.model import Scenario
from ctxload_assets.times import Duration, parse_moment


@cache
def _parser() -> Lark:
    return Lark.open("bdlt.lark", rel_to=__file__, parser="lalr", propagate_positions=True)


def parse_bdlt(text: str, name: str) -> Scenario:
    if len(text) > MAX_YAML_BYTES:
        raise InputError("the text is larger than the limit of 1 MB", place=name)
    try:
        tree = _parser().parse(text)
    except UnexpectedInput as error:
        raise _misunderstood(error, text, name) from None
    reading = _Reading()
    try:
        reading.transform(tree)
        return reading.scenario().found_in(Source(name, reading.lines))
    except VisitError as error:
        problem, line = error.orig_exc, getattr(getattr(error.obj, "meta", None), "line", 1)
        if not isinstance(problem, ValueError):
            raise
        cause = (
            describe_problem(problem.errors()[0]) if isinstance(problem, ValidationError) else str(problem)
        )
        raise InputError(cause, place=f"{name}:{line}") from None
    except ValidationError as error:
        raise InputError(describe_problem(error.errors()[0]), place=name) from None


def _misunderstood(error: UnexpectedInput, text: str, name: str) -> InputError:
    at_end = getattr(getattr(error, "token", None), "type", "") == "$END"
    position = len(text.rstrip()) if at_end else error.pos_in_stream or 0
    start = text.rfind("\n", 0, position) + 1
    line, column = text[start:].partition("\n")[0].replace("\t", " "), position - start
    shown = max(0, column - 70)
    found = (
        "the text ends too early" if at_end else f"did not expect {''.join(line[column:].split()[:1])[:40]!r}"
    )
    allowed = (
        getattr(error, "accepts", None) or getattr(error, "expected", None) or getattr(error, "allowed", ())
    )
    pointer = f"  {line[shown : shown + 110]}\n  {' ' * (column - shown)}^"
    return InputError(
        f"{found}\n{pointer}\nHere could come: {expectations(allowed)}.",
        place=f"{name}:{text.count(chr(10), 0, position) + 1}",
    )


@v_args(inline=True)
class _Reading(Transformer[Token, Any]):
    """Each sentence adds to the parts of an LCtL scenario."""

    def __init__(self) -> None:
        super().__init__()
        self.lines: dict[str, int] = {}
        self._parts: dict[str, list[Any]] = {"timeframe": [], "events": [], "adjustments": []}
        self._test: dict[str, Any] = {"gates": [], "break_if": [], "collect": []}
        self._exploration: dict[str, Any] = {"set": {}, "vary": {}, "without": []}
        self._aggregation: Any = None
        self._moment: datetime | None = None

    def scenario(self) -> Scenario:
        """From a moment, the load plays as it comes. A longer time that must fit a run gives its peak."""
        parts, test = self._parts, self._test
        if self._moment:
            length = test.get("duration", Duration(seconds=3600))
            parts["timeframe"].insert(0, {"timerange": {"from": self._moment, "duration": length}})
        steady = (test.get("duration") or not parts["timeframe"]) and not self._moment
        if not (self._aggregation or steady):
            test.pop("duration", None)
        aggregation = self._aggregation or ("maximum" if steady else "as-is")
        return Scenario.model_validate(
            {**parts, "aggregation": aggregation, "test": test, "exploration": self._exploration}
        )

    def name(self, *words: Token) -> str:
        text = " ".join(words).strip('"')
        self.lines.setdefault(parameter_key(text), words[0].line or 1)
        return text

    def _range(self, **bounds: object) -> None:
        self._parts["timeframe"].append({"timerange": bounds})

    def date(self, text: str) -> None:
        if ":" in text:
            self._moment = parse_moment(text)
        else:
            self._range(**{"from": parse_moment(text)}, duration="P1D")

    def dates(self, start: str, end: str) -> None:
        self._range(**{"from": parse_moment(start)}, to=parse_moment(end))

    def year(self, text: str) -> None:
        self._range(**{"from": datetime(int(text[-4:]), 1, 1)}, duration="P1Y")

    def calendar_week(self, week: str, year: str) -> None:
        monday = date.fromisocalendar(int(year[-4:]), int(week[:4]), 1)
        self._range(**{"from": datetime.combine(monday, time())}, duration="P1W")

    def next_period(self, text: str) -> None:
        self._range(duration=duration_of(text))

    def next_event(self, name: str) -> None:
        self._parts["timeframe"].append({"next": {"event": name}})

    def level(self, token: Token) -> None:
        if token.type == "PERCENTILE":
            self._aggregation = {"percentile": {"p": number_of(token) / 100}}
        elif token.type == "LEVEL":
            self._aggregation = token.lower()
        else:
            self._parts["adjustments"].append({"users-set": {"total": float(token)}})

    def change(self, direction: str, percent: str) -> None:
        sign = 1 if direction.lower().startswith("in") else -1
        self._parts["adjustments"].append(
            {"users-multiplied": {"factor": round(1 + sign * float(percent) / 100, 12)}}
        )

    def assignment(self, name: str, value: str) -> None:
        self._exploration["set"][name] = value.strip('"')

    def between(self, name: str, low: str, high: str, step: str | None) -> None:
        self._exploration["vary"][name] = steps_between(low, high, step or "1")

    def among(self, name: str, listing: str) -> None:
        self._exploration["vary"][name] = [
            value.strip().strip('"') for value in listing[1:-1].split(",") if value.strip()
        ]

    def choice(self, name: str, comparison: str | None, value: str) -> tuple[str, str]:
        return name, comparison_of(comparison) + value.strip('"')

    def without(self, *choices: tuple[str, str]) -> None:
        self._exploration["without"].append(dict(choices))

    def event(self, name: str, start: str, end: str | datetime) -> None:
        span = {"from": parse_moment(start), "to": end if isinstance(end, datetime) else parse_moment(end)}
        known = parameter_key(name).replace("_", "-") in EVENTS.classes
        self._parts["events"].append(
            EVENTS.parse({name: span}) if known else FacetEvent.model_validate({"name": name, **span})
        )

    def event_for(self, name: str, start: str, length: str) -> None:
        self.event(name, start, duration_of(length).after(parse_moment(start)))

    def past_event(self, name: str, day: str | None) -> dict[str, Any]:
        return {"event": name, "on": day and str(day)}

    def past_time(self, start: str, end: str) -> dict[str, Any]:
        return {"from": str(start), "to": str(end)}

    def times(self, factor: str) -> float:
        return number_of(factor)

    def like(self, *parts: Any) -> None:
        past, factor, at, later_factor = parts[-4:]
        given = {**past, "at": at and str(at), "factor": later_factor if factor is None else factor}
        self._parts["events"].append(EVENTS.parse({"like": given}))

    def run(self, length: str) -> None:
        self._test["duration"] = duration_of(length)

    def collect(self, *names: str) -> None:
        self._test["collect"] += map(metric_of, names)

    def condition(self, *parts: Any) -> Any:
        return parse_gate(gate_text(*parts))

    def ensure(self, gate: Any) -> None:
        self._test["gates"].append(gate)

    def break_if(self, gate: Any) -> None:
        self._test["break_if"].append(gate)
