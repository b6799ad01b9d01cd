"""Execute the jobs in this process, recorded in the project's own Dagster instance so that the UI shows them."""

import re
import warnings
from collections.abc import Mapping, Sequence
from datetime import date
from pathlib import Path
from typing import Any

import dagster as dg

from ctxload_assets.defs.build import WEEKLY_JOB, build_definitions
from ctxload_assets.defs.project import range_tags
from ctxload_assets.errors import InputError
from ctxload_assets.report.server import usual_address
from ctxload_assets.settings import SETTINGS_FILE
from ctxload_assets.store.files import replacing
from ctxload_assets.store.store import Store

_INSTANCE_SETTINGS = """\
telemetry: {enabled: false}
nux: {enabled: false}
compute_logs: {module: dagster._core.storage.noop_compute_log_manager, class: NoOpComputeLogManager}
"""
_QUIET = {"loggers": {"console": {"config": {"log_level": "CRITICAL"}}}}


def dagster_home(folder: Path) -> Path:
    """Made under the write lock, since two processes that set up one instance at once corrupt it."""
    store = Store(folder)
    home = store.root / "dagster"
    # Dagster puts the path into a database URL and a glob as it stands, and would miss its own settings.
    if re.search(r"[?*\[]|%[0-9a-fA-F]{2}", str(home)):
        raise InputError(
            "Dagster cannot keep its runs under a path with ?, *, [ or a %-escape",
            place=folder,
            hint="Rename the folder.",
        )
    if not home.exists():
        with store.writing():
            if not home.exists():
                with replacing(home) as draft:
                    draft.mkdir()
                    (draft / "dagster.yaml").write_text(_INSTANCE_SETTINGS)
                    dg.DagsterInstance.from_config(str(draft)).dispose()
    return home


def _execute(folder: Path, job: str, config: Mapping[str, Any], **options: Any) -> None:
    in_project = (folder / SETTINGS_FILE).exists()
    instance = (
        dg.DagsterInstance.from_config(str(dagster_home(folder)))
        if in_project
        else dg.DagsterInstance.ephemeral()
    )
    with instance, warnings.catch_warnings(action="ignore"):
        definition = build_definitions(folder, usual_address(folder)).resolve_job_def(job)
        definition.execute_in_process({**_QUIET, **config}, instance=instance, **options)


def execute_learning(folder: Path, weeks: Sequence[date]) -> None:
    assets = [dg.AssetKey(name) for name in ("requests", "sessions", "group_model", "intensity")]
    _execute(folder, WEEKLY_JOB, {}, asset_selection=assets, tags=range_tags(weeks[0], weeks[-1]))


def execute_step(folder: Path, job: str, step: str, **config: Any) -> None:
    _execute(folder, job, {"ops": {step: {"config": config}}})
