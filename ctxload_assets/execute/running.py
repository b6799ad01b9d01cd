"""Start a driver on a plan, watch it, and stop it cleanly."""

import json
import os
import signal
import socket
import subprocess
import threading
import time
from collections import deque
from collections.abc import Generator, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from datetime import datetime
from itertools import count
from pathlib import Path
from typing import IO, Any
from urllib.parse import urlsplit

import polars as pl

from ctxload_assets.drivers.base import Launch, request_timeout_s
from ctxload_assets.drivers.catalog import DRIVERS
from ctxload_assets.errors import CtxloadError, InputError, suggest
from ctxload_assets.execute.measurements import Measurements
from ctxload_assets.execute.metrics import watches_for, watching
from ctxload_assets.execute.verdict import RESULT_FILE, Ending, Outcome, judge, junit_xml
from ctxload_assets.progress import progress
from ctxload_assets.scenario.gates import Gate
from ctxload_assets.settings import Project, http_url
from ctxload_assets.tailor.plan import PLAN_FILE, Plan
from ctxload_assets.tailor.simulate import count_planned
from ctxload_assets.tailor.variants import one_session_each, shortened

_START_UP_S = 120
# A few slow first answers are no reason to break off.
_BREAK_AFTER_S = 3


@dataclass(frozen=True)
class Setup:
    test: Path
    target: str
    driver: str = "locust"
    workers: int = 1
    project: Project | None = None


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


def check_ready(plan: Plan, setup: Setup) -> None:
    """Refuse all that can be known to be wrong before any load is sent."""
    if setup.driver not in DRIVERS:
        raise InputError(f"unknown driver {setup.driver!r}", hint=suggest(setup.driver, DRIVERS))
    for gate in (*plan.gates, *plan.break_if):
        if gate.endpoint and gate.endpoint not in plan.endpoints:
            raise InputError(
                f"unknown endpoint in the gate {gate.text!r}", hint=suggest(gate.endpoint, plan.endpoints)
            )
    watches_for(_metric_names(plan), setup.project)
    for value in plan.values.values():
        if value.kind == "env" and value.text not in os.environ:
            raise InputError(
                f"the variable {value.text} is not set", hint="The annotations take a value from it."
            )
    parts = urlsplit(http_url(setup.target))
    if parts.username or parts.query or parts.fragment:
        raise InputError(
            "a target is only a scheme, host, port and base path", hint="Put credentials in annotations."
        )


def require_listening(target: str) -> None:
    parts = urlsplit(target)
    try:
        socket.create_connection(
            (parts.hostname, parts.port or (443 if parts.scheme == "https" else 80)), 10
        ).close()
    except OSError as error:
        raise InputError(
            f"cannot connect ({error.strerror or error})", place=target, hint="Is the target running?"
        ) from None


def _metric_names(plan: Plan) -> list[str]:
    return [*(gate.metric for gate in (*plan.gates, *plan.break_if)), *plan.collect]


@contextmanager
def _driver_process(
    plan: Plan, setup: Setup, folder: Path, output: int | IO[bytes], **env: str
) -> Iterator[Any]:
    (folder / "results").mkdir()
    (folder / PLAN_FILE).write_text(plan.model_dump_json(), encoding="utf-8")
    launch = Launch(
        setup.test.resolve() / setup.driver, setup.target.rstrip("/"), folder / "results", setup.workers
    )
    env = {
        **os.environ,
        "CTXLOAD_PLAN": str(folder / PLAN_FILE),
        "CTXLOAD_RESULTS": str(launch.results),
        **env,
    }
    command = DRIVERS[setup.driver].command(launch)
    # In its own process group, the driver hears of Ctrl-C only from here, and its workers end with it.
    process = subprocess.Popen(
        command,
        cwd=folder,
        env=env,
        stdin=subprocess.DEVNULL,
        stdout=output,
        stderr=subprocess.STDOUT,
        start_new_session=True,
    )
    try:
        yield process
    finally:
        if process.poll() is None:
            for stop, patience_s in ((signal.SIGTERM, 10), (signal.SIGKILL, None)):
                with suppress(ProcessLookupError, subprocess.TimeoutExpired):
                    os.killpg(process.pid, stop)
                    process.wait(patience_s)
        (folder / PLAN_FILE).unlink()


@contextmanager
def _interruption() -> Iterator[threading.Event]:
    stop = threading.Event()
    on_main = threading.current_thread() is threading.main_thread()
    before = {
        kind: signal.signal(kind, lambda *_: stop.set())
        for kind in (signal.SIGINT, signal.SIGTERM)
        if on_main
    }
    try:
        yield stop
    finally:
        for kind, handler in before.items():
            signal.signal(kind, handler)


def run_plan(plan: Plan, setup: Setup, folder: Path) -> Run:
    """Run it and write `result.json`, `junit.xml`, `requests.parquet` and `driver.log` into `folder`."""
    check_ready(plan, setup)
    require_listening(setup.target)
    folder, watches = folder.resolve(), watches_for(_metric_names(plan), setup.project)
    measurements = Measurements(plan, folder / "results", watches)
    with (
        _interruption() as stop,
        (folder / "driver.log").open("wb") as log,
        watching(watches, setup.project),
        _driver_process(plan, setup, folder, log) as process,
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
            if seconds >= _BREAK_AFTER_S and (gate := _broken(measurements, seconds)):
                return Ending(seconds, broken_by=gate)
    raise AssertionError


def _broken(measurements: Measurements, seconds: float) -> Gate | None:
    values = ((gate, measurements.value(gate, seconds)) for gate in measurements.plan.break_if)
    return next((gate for gate, value in values if value is not None and gate.holds(value)), None)


def traced(plan: Plan, setup: Setup, scratch: Path) -> Generator[dict[str, Any], None, None]:
    """Play a plan with Locust, and yield each request and answer as it comes, with secrets masked."""
    check_ready(plan, setup)
    require_listening(setup.target)
    walk, said = Setup(setup.test, setup.target), deque[str](maxlen=20)
    with (
        _interruption() as stop,
        _driver_process(plan, walk, scratch, subprocess.PIPE, CTXLOAD_TRACE="1") as process,
        process.stdout,
    ):
        for line in process.stdout:
            if stop.is_set():
                raise CtxloadError("stopped by the user")
            if line.startswith(b'{"trace"'):
                yield json.loads(line)["trace"]
            else:
                said.append(line.decode(errors="replace"))
        process.wait()
    if process.returncode:
        raise CtxloadError("Locust did not finish the sessions", private="".join(said))


def dry_run(plan: Plan, setup: Setup, scratch: Path) -> list[dict[str, Any]]:
    """Walk one session per group."""
    check_ready(plan, setup)
    return list(traced(one_session_each(plan), setup, scratch))
