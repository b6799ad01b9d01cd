"""What every driver provides.

A driver's script reads `plan.json` beside it, or the file that `CTXLOAD_PLAN` names. If `CTXLOAD_RESULTS`
names a folder, each process appends rows of `RESULT_COLUMNS` to its own `.csv` file there, at least once
a second. A row with the request -1 has, as its `second`, the epoch time at which measuring starts.
k6 scripts cannot write files, so there the command sends the console to that file.
"""

import os
import shutil
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from ctxload_assets.tailor.plan import PLAN_FILE

# `second` is when the request was sent, and `late_ms` how long after it was due. Status 0 is no answer.
RESULT_COLUMNS = ("second", "session", "group", "request", "status", "latency_ms", "late_ms", "ok")


def request_timeout_s() -> float:
    """As the drivers' scripts read it."""
    return float(os.environ.get("CTXLOAD_TIMEOUT_S") or 30)


@dataclass(frozen=True)
class Launch:
    """`folder` is the driver's folder of the test, and `results` an empty one for its output."""

    folder: Path
    target: str
    results: Path
    workers: int = 1


@dataclass(frozen=True)
class Driver:
    """`command` raises an `InputError` if the tool is not installed."""

    name: str
    files: tuple[str, ...]
    command: Callable[[Launch], list[str]]

    def write(self, test: Path) -> None:
        folder = test / self.name
        folder.mkdir(exist_ok=True)
        for name in self.files:
            shutil.copyfile(Path(__file__).parent / self.name / name, folder / name)
        shutil.copyfile(test / PLAN_FILE, folder / PLAN_FILE)
