"""Run a plan: follow its driver, break off if a condition says so, and write the results."""

import threading
import time
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime
from itertools import count
from pathlib import Path
from typing import Any

import polars as pl

from ctxload_assets.drivers.base import request_timeout_s
from ctxload_assets.execute.measurements import Measurements
from ctxload_assets.execute.metrics import watches_for, watching
from ctxload_assets.execute.process import driver_process, interruption
from ctxload_assets.execute.setup import Setup, check_ready, metric_names, require_listening
from ctxload_assets.execute.verdict import RESULT_FILE, Ending, Outcome, judge, junit_xml
from ctxload_assets.progress import progress
from ctxload_assets.scenario.gates import Gate
from ctxload_assets.tailor.plan import Plan
from ctxload_assets.tailor.simulate import count_planned
from ctxload_assets.tailor.variants import shortened

_START_UP_S = 120
# A few slow first answers are no reason to break off.
_BREAK_AFTER_S = 3
# A check reads all rows so far, and shares the machine with the load generator.
_CHECKING_SHARE = 0.05


@dataclass(frozen=True)
class Run:
    folder: Path
    outcome: Outcome
    measurements: Measurements
    planned: pl.DataFrame
    bin_s: float


def new_run_folder(parent: Path) -> Path:
    stamp = f"{datetime.now():%Y%m%d-%H%M%S}"
    for number in count():
        with suppress(FileExistsError):
            (folder := parent / (f"{stamp}-{number}" if number else stamp)).mkdir(parents=True)
            break
    return folder


def run_plan(plan: Plan, setup: Setup, folder: Path) -> Run:
    """Run it and write `result.json`, `junit.xml`, `requests.parquet` and `driver.log` into `folder`."""
    check_ready(plan, setup)
    require_listening(setup.target)
    folder, watches = folder.resolve(), watches_for(metric_names(plan), setup.project)
    measurements = Measurements(plan, folder / "results", watches)
    with (
        interruption() as stop,
        (folder / "driver.log").open("wb") as log,
        watching(watches, setup.project),
        driver_process(plan, setup, folder, log) as process,
    ):
        ending = _follow(process, measurements, stop, folder / "driver.log")
    measurements.catch_up()
    bin_s = max(1, round(ending.seconds / 120))
    planned = count_planned(shortened(plan, ending.seconds), bin_s)
    outcome = judge(measurements, planned, ending, setup.driver, setup.target)
    rows = measurements.measured()
    rows.with_columns(endpoint=pl.Series(plan.endpoints).gather(rows["endpoint"])).write_parquet(
        folder / "requests.parquet"
    )
    (folder / RESULT_FILE).write_text(outcome.model_dump_json(indent=1), encoding="utf-8")
    (folder / "junit.xml").write_bytes(junit_xml([outcome]))
    return Run(folder, outcome, measurements, planned, bin_s)


def _follow(process: Any, measurements: Measurements, stop: threading.Event, log: Path) -> Ending:
    plan, shown = measurements.plan, -measurements.plan.warm_up_s
    deadline = time.time() + plan.warm_up_s + plan.end_s + 3 * request_timeout_s() + _START_UP_S
    next_check_s: float = _BREAK_AFTER_S
    with progress(f"Running {plan.name}", plan.warm_up_s + plan.end_s) as advance:
        for tick in count():
            ended, stopped = process.poll() is not None, stop.wait(0.1)
            if tick % 10 and not (ended or stopped):
                continue
            measurements.catch_up()
            now = min(time.time() - measurements.zero, plan.end_s) if measurements.zero else shown
            sent, errors = len(measurements.rows), len(measurements.rows) - measurements.rows["ok"].sum()
            advance(
                now - shown,
                f"{'Warming up' if now < 0 else 'Measuring'}: {sent:,} requests, {errors:,} errors",
            )
            shown, seconds = now, max(now, 0)
            if stopped:
                return Ending(seconds, stopped=True)
            if ended or time.time() > deadline:
                whole = ended and process.returncode == 0 and now >= plan.end_s - 1
                return Ending(
                    seconds, crash=None if whole else f"The driver did not finish the test: see {log}."
                )
            if seconds >= next_check_s:
                began = time.monotonic()
                if gate := _broken(measurements, seconds):
                    return Ending(seconds, broken_by=gate)
                next_check_s = seconds + (time.monotonic() - began) / _CHECKING_SHARE
    raise AssertionError


def _broken(measurements: Measurements, seconds: float) -> Gate | None:
    values = ((gate, measurements.value(gate, seconds)) for gate in measurements.plan.break_if)
    return next((gate for gate, value in values if value is not None and gate.holds(value)), None)
