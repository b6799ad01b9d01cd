"""Play a plan with Locust, and see each request and answer."""

import json
import subprocess
from collections import deque
from collections.abc import Generator
from pathlib import Path
from typing import Any

from ctxload_assets.errors import CtxloadError
from ctxload_assets.execute.process import driver_process, interruption
from ctxload_assets.execute.setup import Setup, check_ready, require_listening
from ctxload_assets.tailor.plan import Plan
from ctxload_assets.tailor.variants import one_session_each


def traced(plan: Plan, setup: Setup, scratch: Path) -> Generator[dict[str, Any], None, None]:
    """Play a plan with Locust, and yield each request and answer as it comes, with secrets masked."""
    check_ready(plan, setup)
    require_listening(setup.target)
    walk, said = Setup(setup.test, setup.target), deque[str](maxlen=20)
    with (
        interruption() as stop,
        driver_process(plan, walk, scratch, subprocess.PIPE, CTXLOAD_TRACE="1") as process,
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
