"""Short real runs at given rates, and what they measure."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from time import sleep
from typing import Protocol

import numpy as np
import polars as pl

from ctxload_assets.arrays import Floats
from ctxload_assets.errors import InputError
from ctxload_assets.execute.metrics import SAMPLE_EVERY_S, Watch, watches_for
from ctxload_assets.execute.running import Run, run_plan
from ctxload_assets.execute.setup import Setup, require_listening
from ctxload_assets.scenario.gates import BUILT_IN, Gate
from ctxload_assets.search.budget import Budget, Halted
from ctxload_assets.search.stress.classes import UserClass, quick_plan
from ctxload_assets.search.stress.demands import Reading
from ctxload_assets.search.stress.mixes import FULL
from ctxload_assets.tabular import column_key

_IDLE_SAMPLES, _SETTLE_S = 2, 30
# Counters that are read at slightly different moments can give a little more than 1.
_HIGHEST_UTILIZATION = 1.2


@dataclass(frozen=True)
class Measured(Reading):
    """`failed` is the share of requests with no answer or a 5xx, and `refused` that with any other error."""

    response_s: Floats
    failed: float = 0
    refused: float = 0
    late: bool = False


class Prober(Protocol):
    def idle(self) -> Reading: ...

    def run(self, rates: Floats, seconds: float, *, cautious: bool = False) -> Measured:
        """A `cautious` run ends as soon as a resource is full."""


def resource_watches(resources: Sequence[str], setup: Setup) -> list[Watch]:
    for name in resources:
        if name.lower() in BUILT_IN:
            raise InputError(
                f"{name!r} is not a utilization", hint="Name one of the `metrics` in ctxload.yaml."
            )
    watches = watches_for(resources, setup.project)
    return [watches[column_key(name)] for name in resources]


def _require_utilization(name: str, values: Floats) -> None:
    if (wrong := values[(values < 0) | (values > _HIGHEST_UTILIZATION)]).size:
        raise Halted(
            f"the metric {name} read {wrong[0]:g}, and a utilization is from 0 to 1",
            hint="Divide it by its highest possible value",
        )


def settled_from(values: Floats) -> int:
    """How many of the first samples are still on their way to the level of the last ones.

    >>> settled_from(np.array([0.2, 0.4, 0.6, 0.61, 0.59, 0.6]))
    2
    """
    half = len(values) // 2
    tail = values[half:]
    if len(tail) < 3:
        return 0
    off = np.abs(values[:half] - tail.mean()) > 3 * tail.std(ddof=1) + 0.05 * tail.mean()
    return int(np.append(off, False).argmin())


@dataclass
class LiveProber:
    classes: Sequence[UserClass]
    resources: Sequence[str]
    setup: Setup
    folder: Path
    warm_up_s: float
    budget: Budget
    runs: int = 0
    _idle: Floats = field(default_factory=lambda: np.zeros(1))

    def read(self) -> Floats:
        assert self.setup.project
        values = []
        for name, watch in zip(self.resources, resource_watches(self.resources, self.setup), strict=True):
            watch.sample(self.setup.project)
            if not watch.samples:
                raise _unreadable(name, watch)
            values.append(watch.samples[0][1])
            _require_utilization(name, np.array(values[-1:]))
        return np.array(values)

    def idle(self) -> Reading:
        # A metric may cover the time since it was last read, so the first value is left out.
        samples = [self.read()]
        for _ in range(_IDLE_SAMPLES):
            sleep(SAMPLE_EVERY_S)
            samples.append(self.read())
        self._idle = np.mean(samples[1:], axis=0)
        return Reading(np.zeros(len(self.classes)), self._idle, np.std(samples[1:], axis=0))

    def run(self, rates: Floats, seconds: float, *, cautious: bool = False) -> Measured:
        self.budget.require(self.warm_up_s + seconds)
        # The warm-up is inside the plan's measured time, so that an overload can break it off too.
        plan = quick_plan(self.classes, rates, self.warm_up_s + seconds)
        full = [
            Gate(text=f"median {name} > {FULL}", metric=name, statistic="p50", comparison=">", limit=FULL)
            for name in self.resources
        ]
        plan = plan.model_copy(update={"collect": list(self.resources), "break_if": full * cautious})
        self._require_alive()
        self.runs += 1
        (folder := self.folder / str(self.runs)).mkdir(parents=True)
        run = run_plan(plan, self.setup, folder)
        if run.outcome.verdict == "stopped":
            raise Halted("stopped by the user")
        self._require_alive()
        if run.outcome.gates:
            self._settle()
        elif run.outcome.seconds < plan.end_s - 1:
            raise Halted("the driver did not finish a run", hint=f"See {folder / 'driver.log'}")
        return self._measured(run, 0 if run.outcome.gates else self.warm_up_s)

    def _require_alive(self) -> None:
        try:
            require_listening(self.setup.target)
        except InputError as error:
            raise Halted(f"the target has gone down: {error.cause}", place=error.place) from None

    def _settle(self) -> None:
        """Let the target work off what a broken-off run left in its queues."""
        for _ in range(_SETTLE_S):
            sleep(SAMPLE_EVERY_S)
            if (self.read() < (self._idle + FULL) / 2).all():
                return

    def _measured(self, run: Run, begin: float) -> Measured:
        series = []
        for name in self.resources:
            samples = run.measurements.samples(name, run.outcome.seconds).filter(pl.col("second") >= begin)
            # A metric that is lost during a run is as useless as one that is never there.
            if samples.is_empty() or samples["second"][-1] < run.outcome.seconds - 5 * SAMPLE_EVERY_S:
                raise _unreadable(name, run.measurements.watches[column_key(name)])
            _require_utilization(name, samples["value"].to_numpy())
            series.append(samples)
        # A run that was broken off counts at the level that it got to.
        skipped = [
            len(one) // 2 if run.outcome.gates else settled_from(one["value"].to_numpy()) for one in series
        ]
        kept = [one[min(max(skipped), len(one) - 1) :] for one in series]
        # A sample tells of the second before it, so the requests are counted over the same time.
        start, end = max(0, kept[0]["second"][0] - SAMPLE_EVERY_S), kept[0]["second"][-1]
        rows = run.measurements.rows
        done = rows.filter(
            (pl.col("second") + pl.col("latency_ms").fill_null(0) / 1000).is_between(start, end)
        )
        by_class = [done.filter(group=one.id)["latency_ms"] for one in self.classes]
        failed = rows.filter(pl.col("latency_ms").is_not_null(), ~pl.col("status").is_between(1, 499), ok=0)
        return Measured(
            rates=np.array([len(latencies) for latencies in by_class]) / max(end - start, 1e-3),
            utilization=np.array([one["value"].mean() for one in kept]),
            error=np.array([one["value"].to_numpy().std() / np.sqrt(len(one)) for one in kept]),
            response_s=np.array([latencies.mean() or 0 for latencies in by_class]) / 1000,
            failed=len(failed) / max(1, len(rows)),
            refused=(len(rows.filter(ok=0)) - len(failed)) / max(1, len(rows)),
            late=run.outcome.verdict == "invalid",
        )


def _unreadable(name: str, watch: Watch) -> Halted:
    return Halted(
        f"the metric {name} cannot be read ({watch.problem or 'no sample came in time'})",
        hint="Check its source under `metrics` in ctxload.yaml",
    )
