"""The loop of Barna and Litoiu: calibrate the model, take its worst mixes, and correct each by real runs."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np

from ctxload_assets.arrays import Floats
from ctxload_assets.search.budget import Halted
from ctxload_assets.search.stress.classes import UserClass
from ctxload_assets.search.stress.demands import Demands, Reading, estimate
from ctxload_assets.search.stress.findings import ClassModel, Corner, Headroom, Mix, RunRecord, StressFindings
from ctxload_assets.search.stress.mixes import (
    FULL,
    Point,
    extreme_points,
    hardest_on,
    highest_rate,
    next_rate,
)
from ctxload_assets.search.stress.probe import Measured, Prober
from ctxload_assets.search.stress.queueing import Network, throughput, users_for

TOLERANCE = 0.05
_MOST_RUNS_PER_MIX, _MOST_CORNERS = 4, 30
_FAILING, _REFUSING = 0.2, 0.05
# A rise in utilization below this cannot be told from noise.
_VISIBLE = 0.005


@dataclass
class StressSearch:
    """`servers` names the resources, and `ceiling` is in requests a second."""

    classes: Sequence[UserClass]
    servers: Mapping[str, int]
    target: float
    ceiling: float
    seconds: float
    prober: Prober
    tell: Callable[[str], None] = lambda _: None
    readings: list[Reading] = field(default_factory=list)
    # For each of the findings' mixes, the classes' rates and users.
    loads: list[tuple[Floats, Floats]] = field(default_factory=list)

    def __post_init__(self) -> None:
        self.resources = list(self.servers)
        self.own = np.array([one.rate for one in self.classes])
        self.think_s = np.array([one.think_s for one in self.classes])
        self.response_s = np.zeros(len(self.classes))
        self.usable = np.ones(len(self.classes), dtype=bool)
        self.found = StressFindings(
            name=self.classes[0].plan.name,
            utilization=self.target,
            servers=dict(self.servers),
            ceiling_requests_per_s=self.ceiling,
        )

    def run(self) -> StressFindings:
        missed: list[str] = []
        try:
            self._calibrate()
            self._describe_model()
            self._try_mixes(missed)
            self._check_own_mix()
            self._describe_model()
            self._note_switch_above_ceiling()
        except Halted as halt:
            missed.append(f"The search ended early: {halt}.")
        self.found.problem = " ".join(missed) or None
        return self.found

    def _demands(self) -> Demands:
        demands = estimate(self.readings)
        return Demands(demands.idle, demands.cost * self.usable)

    def _network(self, demands: Demands) -> Network:
        servers = np.array(list(self.servers.values()))
        demand_s = demands.cost * servers[:, None]
        # Time on the wire and at resources that nobody watches only delays a user, as thinking does.
        return Network(
            demand_s, servers, self.think_s + np.maximum(self.response_s - demand_s.sum(axis=0), 0)
        )

    def _named(self, values: Floats) -> dict[str, float]:
        return dict(zip(self.resources, values.round(4).tolist(), strict=True))

    def _shares(self, users: Floats) -> dict[str, float]:
        pairs = zip(self.classes, (users / max(users.sum(), 1e-12)).tolist(), strict=True)
        return {one.label: round(share, 4) for one, share in pairs if share}

    def _note(self, note: str) -> None:
        if note not in self.found.notes:
            self.found.notes.append(note)

    def _measure(self, purpose: str, rates: Floats, *, calibrating: bool = False) -> Measured:
        # Calibration need not be exact, since every later run refines it.
        part = float(np.clip(4 / len(self.classes), 0.3, 0.5)) if calibrating else 1
        measured = self.prober.run(
            rates, max(self.seconds * part, min(self.seconds, 2)), cautious=calibrating
        )
        rate, levels = round(float(measured.rates.sum()), 2), self._named(measured.utilization)
        self.found.history.append(RunRecord(purpose=purpose, requests_per_s=rate, utilizations=levels))
        self.found.runs += 1
        self.found.calibration_runs += calibrating
        shown = ", ".join(f"{name} {level:.0%}" for name, level in levels.items())
        self.tell(f"Run {self.found.runs}, {purpose}: {rate:.3g} requests/s, {shown}")
        if measured.late:
            self._note("The load generator fell behind in some runs. Their real rates count. Try --workers.")
        if measured.refused > _REFUSING:
            self._note(f"Requests were refused ({purpose}). Check the annotations with `run --dry-run`.")
        if measured.failed <= _FAILING and measured.utilization.max() < max(FULL, self.target * 1.03):
            self.readings.append(measured)
        return measured

    def _require_answers(self, measured: Measured, rates: Floats) -> None:
        if measured.failed > _FAILING:
            raise Halted(
                f"the target failed {measured.failed:.0%} of the requests at {rates.sum():.3g} a second",
                hint="Look at its log, or lower --utilization or --max-load",
            )

    def _below_full(self, purpose: str, rates: Floats) -> Measured:
        for _ in range(_MOST_RUNS_PER_MIX):
            measured = self._measure(purpose, rates, calibrating=True)
            if measured.utilization.max() < FULL:
                return measured
            rates = rates * min(0.25, measured.rates.sum() / rates.sum() / 2 or 0.25)
        raise Halted(f"a resource stays full even under little load ({purpose})", hint="Stop other load")

    def _calibrate(self) -> None:
        self.readings.append(idle := self.prober.idle())
        if (room := self.target - idle.utilization).min() <= 0:
            name, level = self.resources[room.argmin()], idle.utilization.max()
            raise Halted(
                f"{name} is at {level:.0%} without any load", hint="Raise --utilization, or stop other load"
            )
        own = self.own if self.own.any() else np.full(len(self.own), self.ceiling / 20 / len(self.own))
        own = own * min(1, self.ceiling / own.sum())
        measured = self._below_full("the test's own mix", own)
        self._require_answers(measured, own)
        # A third of the target shows above the noise, and leaves room for a class that is costlier than the mix.
        rise = np.maximum(measured.utilization - idle.utilization, _VISIBLE)
        rate = min(self.ceiling, max(measured.rates.sum(), own.sum() / 4) * (room / rise).min() / 3)
        for at, (one, alone) in enumerate(zip(self.classes, np.eye(len(own)) * rate, strict=True)):
            measured = self._below_full(f"only {one.label}", alone)
            if not measured.rates.any() and rate < self.ceiling:
                measured = self._below_full(f"only {one.label}", alone * min(4, self.ceiling / rate))
            self.response_s[at] = measured.response_s[at]
            if measured.failed > _FAILING:
                # One class may hit a broken page. Two in a row mean a broken target.
                if len(own) == 1 or (at and not self.usable[at - 1]):
                    self._require_answers(measured, alone)
                self.usable[at] = False
                self._note(
                    f"{one.label} is left out: the target failed {measured.failed:.0%} of its requests."
                )

    def _try_mixes(self, missed: list[str]) -> None:
        tried: list[Point] = []

        def attempt(point: Point, why: str) -> str | None:
            if any(old.classes == point.classes and {*point.resources} <= {*old.resources} for old in tried):
                return None
            tried.append(point)
            return self._reach(point, why)

        for at, name in enumerate(self.resources):
            point = hardest_on(at, self._demands(), self.target, self.ceiling)
            if shortfall := attempt(point, f"fewest requests for {name}"):
                missed.append(f"{name} did not reach {self.target:.0%}: {shortfall}.")
        hardest = {at for point in tried for at in point.classes}
        for point, _ in self._corners():
            if len(point.classes) > 1 and point.classes <= hardest:
                attempt(point, "the bottleneck switches")
        for at, name in enumerate(self.resources):
            if fewest := next((point for point, _ in self._corners() if at in point.resources), None):
                attempt(fewest, f"fewest users for {name}")

    def _corners(self) -> list[tuple[Point, Floats]]:
        """The extreme points below the ceiling with their users (equation 2), the fewest users first."""
        demands = self._demands()
        network = self._network(demands)
        points = [
            point for point in extreme_points(demands, self.target) if point.rates.sum() <= self.ceiling
        ]
        points.sort(key=lambda point: point.rates @ (self.think_s + self.response_s))
        return [(point, users_for(network, point.rates)) for point in points[:_MOST_CORNERS]]

    def _reach(self, point: Point, why: str) -> str | None:
        """Bring the point's resources to the target, and say what prevented it if anything did."""
        demands, shares, watched = self._demands(), point.rates / point.rates.sum(), list(point.resources)
        room, network = (self.target - demands.idle)[watched], self._network(demands)
        blocked_at, blocker = highest_rate(demands, shares, watched)
        limit = min(self.ceiling, blocked_at)
        rate = min(limit, (room / np.maximum(demands.cost @ shares, 1e-12)[watched]).min())
        users = users_for(network, shares * rate)
        users = users.round() if np.allclose(users.round(), users, rtol=0.01) else users
        predicted = demands.utilization(throughput(network, users))

        def outcome(reading: Reading) -> tuple[float, float]:
            rise = ((reading.utilization - demands.idle)[watched] / room).max()
            return reading.rates.sum(), max(rise, 1e-3)

        earlier = [
            one
            for one in self.readings
            if len(point.classes) == 1 and np.array_equal(one.rates > 0, shares > 0)
        ]
        runs: list[Measured] = []
        while len(runs) < _MOST_RUNS_PER_MIX:
            measured = self._measure(why, shares * rate)
            self._require_answers(measured, shares * rate)
            runs.append(measured)
            best = min(runs, key=lambda run: self._miss(run, watched))
            self._record(best, watched, predicted, users.sum(), why, len(runs))
            if self._miss(best, watched) <= TOLERANCE:
                return None
            if outcome(measured)[1] < 1 and rate >= limit:
                level = f"it was at {measured.utilization[watched].max():.0%}"
                if limit < self.ceiling:
                    return f"{level} when {self.resources[blocker]} was nearly full"
                return f"{level} at the ceiling of {self.ceiling:.3g} requests a second. Raise --max-load"
            rate = min(limit, next_rate([outcome(one) for one in (*earlier, *runs)]) or rate)
        nearest = f"the nearest of {len(runs)} runs was {best.utilization[watched].max():.0%}"
        return f"{nearest}. Something else may hold the load back, or the runs need a longer --duration"

    def _miss(self, measured: Measured, watched: list[int]) -> float:
        return float(abs(measured.utilization[watched].max() / self.target - 1))

    def _record(
        self, best: Measured, watched: list[int], predicted: Floats, modelled: float, why: str, runs: int
    ) -> None:
        if runs > 1:
            del self.found.mixes[-1], self.loads[-1]
        # Little's law, with the real think times in place of the quick run's.
        users = best.rates * (self.think_s + best.response_s)
        at = watched[best.utilization[watched].argmax()]
        self.loads.append((best.rates, users))
        self.found.mixes.append(
            Mix(
                mix=self._shares(users),
                users=round(users.sum(), 2),
                requests_per_s=round(best.rates.sum(), 2),
                resource=self.resources[at],
                predicted=round(predicted[at], 4),
                measured=round(best.utilization[at], 4),
                predicted_users=round(modelled, 2),
                reached=self._miss(best, watched) <= TOLERANCE,
                runs=runs,
                why=why,
                utilizations=self._named(best.utilization),
                response_ms=round(
                    1000 * float(best.rates @ best.response_s) / max(best.rates.sum(), 1e-9), 1
                ),
            )
        )

    def _check_own_mix(self) -> None:
        """One run of the test's own mix near the target, so that its headroom is not a guess from afar."""
        if (own := self.own * self.usable).any():
            demands = self._demands()
            factor = ((self.target - demands.idle) / np.maximum(demands.cost @ own, 1e-12)).min()
            rates = own * min(factor, self.ceiling / own.sum())
            self._require_answers(self._measure("the test's own mix", rates), rates)

    def _note_switch_above_ceiling(self) -> None:
        points = extreme_points(self._demands(), self.target)
        rates = [point.rates.sum() for point in points if len(point.resources) > 1]
        if rates and min(rates) > self.ceiling:
            self._note(
                f"The bottleneck switches only above the ceiling, from {min(rates):.3g} requests a second. "
                "Raise --max-load to run that mix."
            )

    def _describe_model(self) -> None:
        demands, found = self._demands(), self.found
        demand_ms, rises = self._network(demands).demand_s.T * 1000, demands.cost @ self.own
        found.classes = [
            ClassModel(name=one.label, think_s=round(one.think_s, 3), demand_ms=self._named(demand))
            for one, demand, usable in zip(self.classes, demand_ms, self.usable, strict=True)
            if usable
        ]
        found.switching_points = [
            Corner(
                mix=self._shares(users),
                users=round(users.sum(), 2),
                requests_per_s=round(point.rates.sum(), 2),
                resources=[self.resources[at] for at in point.resources],
            )
            for point, users in self._corners()
        ]
        checked = max(run.requests_per_s for run in found.history if run.purpose == "the test's own mix")
        headroom = (
            Headroom(
                resource=name,
                utilization=round(idle + rise, 4),
                at_target=round((self.target - idle) / rise, 2),
                saturates_at=round((1 - idle) / rise, 2),
                checked_at=round(checked / self.own.sum(), 2),
            )
            for name, idle, rise in zip(self.resources, demands.idle, rises, strict=True)
            if rise and rise * self.ceiling / self.own.sum() > _VISIBLE
        )
        found.headroom = sorted(headroom, key=lambda one: one.saturates_at)
