"""Small plans, and targets that exist only as formulas."""

from random import Random

import numpy as np

from ctxload_assets.search.budget import Halted
from ctxload_assets.search.hunt.inputs import plan_inputs
from ctxload_assets.search.hunt.loop import Hunt
from ctxload_assets.search.hunt.scripts import Answer
from ctxload_assets.search.plans import Step, group_playing
from ctxload_assets.search.stress.demands import Reading
from ctxload_assets.search.stress.probe import Measured
from ctxload_assets.tailor.plan import Plan, Recipe, Requests


def plan_of(groups, routes=(), think_ms=2000, sessions=30, **changes):
    """`groups` maps a name to its sessions, which are lists of URLs or of texts like "POST /basket".

    Each group starts `sessions` in a minute. A write is unsent. A URL belongs to the route that begins like it.
    """
    texts = list(dict.fromkeys(text for pool in groups.values() for session in pool for text in session))
    methods = [text.rpartition(" ")[0] or "GET" for text in texts]
    urls = [text.rpartition(" ")[2] for text in texts]
    names = [
        f"{method} {next((it for it in routes if url.startswith(it.partition('{')[0])), url.partition('?')[0])}"
        for method, url in zip(methods, urls, strict=True)
    ]
    endpoints, row = ["(rest)", *dict.fromkeys(names)], {text: at for at, text in enumerate(texts)}
    requests = Requests(
        method=methods,
        url=urls,
        template=[None] * len(urls),
        recipe=[0] * len(urls),
        endpoint=[endpoints.index(name) for name in names],
        host=[None] * len(urls),
        usual=[[]] * len(urls),
        sent=[method == "GET" for method in methods],
    )
    pools = [
        [[Step(row[text], think_ms * bool(at)) for at, text in enumerate(session)] for session in pool]
        for pool in groups.values()
    ]
    fields = {
        "name": "small",
        "seed": 0,
        "timezone": "UTC",
        "model": "open",
        "edges_s": [0, 60],
        "end_s": 60,
        "clock": [(0, 1_750_000_000_000)],
        **{name: [] for name in ("gates", "break_if", "collect", "start", "skipped")},
        "endpoints": endpoints,
        "targets": {},
        "values": {},
        "recipes": [Recipe()],
        "jitter": [number * 37 % 101 / 202 for number in range(101)],
        "requests": requests,
        "groups": [
            group_playing(pool, number, name, sessions=[sessions])
            for number, (name, pool) in enumerate(zip(groups, pools, strict=True))
        ],
    }
    return Plan(**fields | changes)


def with_row(plan, text, **values):
    """The plan with some columns of one request changed."""
    columns = plan.requests.model_dump()
    row = [f"{method} {url}" for method, url in zip(columns["method"], columns["url"], strict=True)].index(
        text
    )
    for name, value in values.items():
        columns[name][row] = value
    return plan.model_copy(update={"requests": Requests(**columns)})


class FormulaProber:
    """Utilization is `idle + (cost @ rates) ** power`, with 1% of noise."""

    def __init__(self, cost, idle=0.0, power=1.0, dies_after=None, broken=None):
        self.cost, self.level, self.power = np.array(cost), idle, power
        self.dies_after, self.broken, self.asked, self.rng = dies_after, broken, [], np.random.default_rng(0)

    def idle(self):
        nothing = np.zeros(len(self.cost))
        return Reading(np.zeros(self.cost.shape[1]), nothing + self.level, nothing)

    def run(self, rates, seconds, *, cautious=False):
        if len(self.asked) == self.dies_after:
            raise Halted("the target has gone down")
        self.asked.append(rates)
        busy = self.level + (self.cost @ rates) ** self.power
        served = rates / max(1, busy.max())
        noisy = busy / max(1, busy.max()) * self.rng.normal(1, 0.01, len(busy))
        failed = 0 if self.broken is None else rates[self.broken] / rates.sum()
        return Measured(served, noisy, noisy * 0.01, self.cost.sum(axis=0), failed)


class FormulaPlayer:
    def __init__(self, time_of, seed, dies_after=None):
        self.time_of = time_of
        self.rng = Random(seed)
        self.dies_after = dies_after
        self.sent = 0
        self.urls = set()

    def play(self, inputs, most_requests):
        for one in inputs[:most_requests]:
            if self.sent == self.dies_after:
                raise Halted("the target has gone down")
            self.sent += 1
            self.urls.add(one.url)
            yield Answer(one, self.time_of(one.traits, self.rng))


def catalog(ids=200):
    """No logged search has both `sort=stars` and `per=100`."""
    searches = [
        f"/search?q={term}&sort={sort}&per={per}"
        for term in ("hat", "cap", "boot", "bag", "belt", "sock")
        for sort in ("new", "price", "stars")
        for per in (10, 50, 100)
        if (sort, per) != ("stars", 100)
    ]
    urls = [
        "/",
        "/help",
        "/about",
        "/export",
        *searches,
        *(f"/item/{number}" for number in range(1, ids + 1)),
    ]
    return plan_of({"all": [urls]}, ["/item/{id}"])


def hunted(time_of, requests=1000, seed=0, ids=200, dies_after=None, **options):
    rng = Random(seed)
    hunt = Hunt(
        "small",
        plan_inputs(catalog(ids), rng),
        FormulaPlayer(time_of, seed, dies_after),
        requests,
        rng,
        **options,
    )
    return hunt.run(), hunt
