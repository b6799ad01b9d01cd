"""The classes of user that `stress` mixes, and the plans that play them at a given rate."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import polars as pl

from ctxload_assets.arrays import Floats
from ctxload_assets.errors import InputError, suggest
from ctxload_assets.search.plans import Session, Step, derived, group_playing, sessions_of
from ctxload_assets.tailor.arrivals import schedule
from ctxload_assets.tailor.plan import GroupPlan, Plan
from ctxload_assets.tailor.sampler import Pool
from ctxload_assets.tailor.simulate import count_planned

# A quick run plays sessions in pieces this long with think times this short, so it is steady in seconds.
_PIECE_STEPS, _QUICK_THINK_MS = 16, 40
_QUICK_PIECES, _BALANCED_TRAITS = 400, 60
_ENDPOINT_SESSIONS, _ENDPOINT_STEPS = 200, 10
_PEAK_S = 60
_REPRODUCE_S, _REPRODUCE_WARM_UP_S = 300.0, 30.0


@dataclass(frozen=True)
class UserClass:
    """`rate` is the class's requests a second at the peak of the test."""

    plan: Plan
    id: int
    name: str
    pool: Sequence[Session]
    rate: float

    @property
    def label(self) -> str:
        return self.name if self.name in self.plan.endpoints else f"{self.id} {self.name}"

    def sent(self, session: Session) -> list[int]:
        own = [step.request for step in session if self.plan.requests.sent[step.request]]
        return self.plan.start * session[0].opens + own

    @cached_property
    def requests_per_session(self) -> float:
        return sum(len(self.sent(session)) for session in self.pool) / len(self.pool)

    @cached_property
    def think_s(self) -> float:
        """The real time between one answer and the next request, on average."""
        steps = [(at, step) for session in self.pool for at, step in enumerate(session)]
        thinking = sum(step.think_ms for at, step in steps if at)
        unsent = sum(step.response_ms for _, step in steps if not self.plan.requests.sent[step.request])
        return (thinking + unsent) / 1000 / len(self.pool) / self.requests_per_session

    @cached_property
    def quick_pool(self) -> list[Session]:
        pieces: list[Session] = []
        for session in self.pool:
            steps = [
                Step(step.request, _QUICK_THINK_MS, 0, step.opens)
                for step in session
                if self.plan.requests.sent[step.request]
            ]
            pieces += [steps[at : at + _PIECE_STEPS] for at in range(0, len(steps), _PIECE_STEPS)]
        return self._evenly_ordered(pieces)

    def _evenly_ordered(self, pieces: list[Session]) -> list[Session]:
        """Herding (Welling 2009): any stretch has the pool's endpoints and common query values in proportion.

        In a random order, the few costly requests of a short run would decide its utilization.
        """
        requests, traits = self.plan.requests, []
        for sent in map(self.sent, pieces):
            pairs = (pair for at in sent for pair in requests.url[at].partition("?")[2].split("&") if pair)
            traits.append(Counter(["session", *(requests.endpoint[at] for at in sent), *pairs]))
        overall = Counter(trait for counts in traits for trait in counts.elements())
        common = [trait for trait, _ in overall.most_common(_BALANCED_TRAITS)]
        counts = np.array([[piece[trait] for trait in common] for piece in traits], dtype=np.float64)
        sizes = np.array([len(self.sent(piece)) for piece in pieces])
        surplus = counts - np.outer(sizes, counts.sum(axis=0) / sizes.sum())
        total, cost, order = np.zeros(len(common)), (surplus**2).sum(axis=1), []
        for _ in range(min(len(pieces), _QUICK_PIECES)):
            order.append(best := int((cost + 2 * surplus @ total).argmin()))
            total, cost[best] = total + surplus[best], np.inf
        return [pieces[at] for at in order]


def peak_requests(plan: Plan) -> pl.DataFrame:
    """`group, endpoint, rate` of the sent requests in the busiest minute, or in all of a steady test."""
    steady = all(len(set(group.users)) == 1 for group in plan.groups)
    bin_s = plan.end_s if steady else min(_PEAK_S, plan.end_s)
    rows = count_planned(plan, bin_s).filter("sent")
    if rows.is_empty():
        raise InputError(
            "this test sends no request", hint="Make it longer, or describe its writes in annotations.yaml."
        )
    busiest = rows.group_by("bin").agg(pl.sum("requests")).sort("requests", "bin")["bin"][-1]
    return rows.filter(bin=busiest).select("group", "endpoint", rate=pl.col("requests") / bin_s)


def group_classes(plan: Plan, peak: pl.DataFrame) -> list[UserClass]:
    return [
        UserClass(
            plan, group.id, group.name, sessions_of(group), float(peak.filter(group=group.id)["rate"].sum())
        )
        for group in plan.groups
        if any(plan.requests.sent[request] for request in group.request)
    ]


def endpoint_classes(plan: Plan, peak: pl.DataFrame, names: Sequence[str]) -> list[UserClass]:
    """A user of such a class asks for nothing but one endpoint, at the pace of the test's users."""
    sessions = [session for group in plan.groups for session in sessions_of(group)]
    waits = [step.think_ms for session in sessions for step in session[1:]]
    think_ms, rng = round(sum(waits) / max(1, len(waits))), np.random.default_rng(plan.seed)
    known: dict[str, list[Step]] = {}
    for step in (step for session in sessions for step in session if plan.requests.sent[step.request]):
        known.setdefault(plan.endpoints[plan.requests.endpoint[step.request]], []).append(step)
    classes = []
    for name in dict.fromkeys(names):
        if name not in known:
            raise InputError(f"this test sends nothing to the endpoint {name!r}", hint=suggest(name, known))
        steps, endpoint = known[name], plan.endpoints.index(name)
        opens = int(all(step.opens for step in steps) or name.split()[0] != "GET") * bool(plan.start)
        pool = [
            [
                steps[at]._replace(think_ms=think_ms * bool(place), opens=opens)
                for place, at in enumerate(drawn)
            ]
            for drawn in rng.integers(len(steps), size=(_ENDPOINT_SESSIONS, _ENDPOINT_STEPS))
        ]
        classes.append(
            UserClass(plan, endpoint, name, pool, float(peak.filter(endpoint=endpoint)["rate"].sum()))
        )
    return classes


def quick_plan(classes: Sequence[UserClass], rates: Floats, seconds: float) -> Plan:
    """Each class sends its requests a second as evenly as whole sessions allow."""
    groups, jitter = [], list[float]()
    for one, rate in zip(classes, rates, strict=True):
        if rate > 0:
            sizes = np.array([len(one.sent(piece)) for piece in one.quick_pool])
            sizes = np.resize(sizes, int(rate * seconds) + 1)
            starts = (np.cumsum(sizes) - sizes / 2) / (rate * seconds)
            starts = starts[starts < 1]
            timing = {"sessions": [len(starts)], "phase": len(jitter)}
            groups.append(group_playing(one.quick_pool, one.id, one.name, **timing))
            jitter += starts.round(5).tolist()
    return derived(classes[0].plan, groups, seconds, jitter=[*jitter, 0.0])


def real_plan(classes: Sequence[UserClass], rates: Floats, users: Floats) -> Plan:
    """The same load as a steady test with whole sessions and their real think times."""
    plan, edges = classes[0].plan, np.array([-_REPRODUCE_WARM_UP_S, 0, _REPRODUCE_S])
    groups: list[GroupPlan] = []
    for one, rate, count in zip(classes, rates, users, strict=True):
        if rate > 0:
            group = group_playing(one.pool, one.id, one.name)
            columns = (group.lengths, group.request, group.think_ms, group.response_ms)
            pool, phase = Pool(*map(np.array, columns)), 997 * len(groups) % len(plan.jitter)
            arrivals = rate / one.requests_per_session
            wanted = arrivals * pool.lengths.mean() * _REPRODUCE_S
            starts = schedule(edges, np.full(2, arrivals), wanted, pool, np.array(plan.jitter), phase)
            timing = {"sessions": starts.sessions.tolist(), "running": starts.running, "phase": phase}
            groups.append(group.model_copy(update={"users": [round(float(count), 3)] * 2, **timing}))
    return derived(plan, groups, _REPRODUCE_S, edges_s=edges.tolist(), gates=plan.gates)
