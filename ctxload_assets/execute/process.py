"""A driver's process, from its start to a clean stop."""

import os
import signal
import subprocess
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO, Any

from ctxload_assets.drivers.base import Launch
from ctxload_assets.drivers.catalog import DRIVERS
from ctxload_assets.execute.setup import Setup
from ctxload_assets.tailor.plan import PLAN_FILE, Plan


@contextmanager
def driver_process(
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
def interruption() -> Iterator[threading.Event]:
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
