"""Run a test once for each configuration, and take up an interrupted exploration where it stopped."""

import os
import subprocess
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

import numpy as np

from ctxload_assets.errors import CtxloadError, Exit, InputError
from ctxload_assets.execute.metrics import command_words
from ctxload_assets.execute.running import new_run_folder
from ctxload_assets.execute.setup import Setup
from ctxload_assets.execute.verdict import RESULT_FILE, Outcome, load_outcome
from ctxload_assets.scenario.exploration import USERS
from ctxload_assets.store.files import fingerprint, read_json, write_json
from ctxload_assets.tailor.plan import Plan
from ctxload_assets.tailor.variants import scaled

STATE_FILE = "exploration.json"
_CONFIGURE_TIMEOUT_S = 3600


def is_exploration(plan: Plan) -> bool:
    return len(plan.experiments) > 1


def _command(setup: Setup) -> str | tuple[str, ...] | None:
    return setup.project.settings.configure if setup.project else None


def require_command(plan: Plan, setup: Setup) -> None:
    varied = {
        name for one in plan.experiments for name, value in one.items() if value != plan.experiments[0][name]
    }
    if varied - {USERS} and not _command(setup):
        hint = "Name one under `configure` in ctxload.yaml. It gets each value in a variable CTXLOAD_NAME."
        raise InputError(f"there is no command that applies {', '.join(sorted(varied - {USERS}))}", hint=hint)


def configured(plan: Plan, values: Mapping[str, str], setup: Setup) -> Plan:
    """Apply one configuration to the target, and return the plan to run on it."""
    if values.keys() - {USERS} and (command := _command(setup)) and setup.project:
        env = {f"CTXLOAD_{name.upper()}": value for name, value in {**values, "target": setup.target}.items()}
        try:
            subprocess.run(
                command_words(command),
                cwd=setup.project.folder,
                env={**os.environ, **env},
                stdin=subprocess.DEVNULL,
                timeout=_CONFIGURE_TIMEOUT_S,
                check=True,
            )
        except (OSError, subprocess.SubprocessError) as error:
            cause = f"could not apply {describe(values)}: {str(error).rstrip('.')}"
            raise CtxloadError(cause, hint="Mend `configure`, and run again to go on from here.") from None
    if USERS in values:
        peak = np.sum([group.users for group in plan.groups], axis=0).max()
        if not peak:
            raise InputError("this test has no concurrent users to vary", hint="Use --scale.")
        plan = scaled(plan, float(values[USERS]) / peak)
    return plan


def describe(values: Mapping[str, str]) -> str:
    return ", ".join(f"{name} {value}" for name, value in values.items())


def _identity(plan: Plan, setup: Setup) -> str:
    return fingerprint(plan.model_dump_json(), setup.target, setup.driver)


def folder_for(plan: Plan, setup: Setup) -> Path:
    """A new folder among the test's runs, or that of the same exploration if it is unfinished."""
    unfinished = {"of": _identity(plan, setup), "finished": False}
    for state in sorted((setup.test / "runs").glob(f"*/{STATE_FILE}"), reverse=True):
        if read_json(state) == unfinished:
            return state.parent
    return new_run_folder(setup.test / "runs")


def pending(plan: Plan, setup: Setup, out: Path) -> Iterator[tuple[dict[str, str], Path]]:
    """The configurations that have no result in `out` yet, with their folders."""
    state = {"of": _identity(plan, setup), "finished": False}
    if (read_json(out / STATE_FILE) or state)["of"] != state["of"]:
        raise InputError("this folder holds another exploration", place=out, hint="Choose a new one.")
    write_json(out / STATE_FILE, state)
    for values, folder, outcome in results(plan, out):
        if outcome is None:
            yield values, folder
    write_json(out / STATE_FILE, state | {"finished": True})


def results(plan: Plan, out: Path) -> list[tuple[dict[str, str], Path, Outcome | None]]:
    found = []
    for number, values in enumerate(plan.experiments, 1):
        folder = out / f"{number:03}"
        outcome = load_outcome(folder) if (folder / RESULT_FILE).exists() else None
        found.append((values, folder, None if outcome and outcome.verdict == "stopped" else outcome))
    return found


def status(found: Sequence[tuple[dict[str, str], Path, Outcome | None]]) -> Exit:
    return max(outcome.status if outcome else Exit.FAULT for *_, outcome in found)
