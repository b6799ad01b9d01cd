"""Turn a scenario into a test folder."""

import json
from datetime import datetime
from pathlib import Path
from typing import Any

from ctxload_assets.actions.context import current_facets, with_measurements
from ctxload_assets.drivers.catalog import DRIVERS
from ctxload_assets.errors import InputError
from ctxload_assets.learning.history import History
from ctxload_assets.report.overview import OVERVIEW_FILE, overview_of
from ctxload_assets.report.page import REPORT_FILE, write_report
from ctxload_assets.scenario.model import Scenario
from ctxload_assets.settings import Project
from ctxload_assets.store.files import replacing
from ctxload_assets.tailor.benchflow import BENCHFLOW_FILE, benchflow_yaml
from ctxload_assets.tailor.plan import PLAN_FILE, Plan
from ctxload_assets.tailor.simulate import iso_times
from ctxload_assets.tailor.tailoring import Tailored, tailor
from ctxload_assets.tailor.workload import workload_table


def tailor_test(
    project: Project,
    scenario: Scenario,
    out: Path,
    *,
    as_of: datetime | None = None,
    forecaster: str | None = None,
    seed: int = 0,
) -> dict[Path, dict[str, Any]]:
    """Write the test, or one per alternative, and return the overviews by folder.

    An earlier test in the same folder is replaced, and its runs stay.
    """
    for folder in test_folders(scenario, out):
        require_free(folder, PLAN_FILE)
    name, history = Path(scenario.source.name).stem, History.load(project, as_of)
    facets = with_measurements(project, current_facets(project), scenario.measurements)
    tests = tailor(name, scenario, history, facets, forecaster=forecaster, seed=seed)
    return {out / key: _write(tailored, out / key) for key, tailored in tests.items()}


def test_folders(scenario: Scenario, out: Path) -> list[Path]:
    return [out / key for key in scenario.alternatives or [""]]


def _write(tailored: Tailored, out: Path) -> dict[str, Any]:
    overview = overview_of(tailored)
    write_plan(tailored.plan, out)
    rows = workload_table(tailored.aggregated.workload)
    rows = rows.with_columns(iso_times(rows["time"]).str.replace(".000", "", literal=True))
    rows.write_csv(out / "workload.csv")
    (out / BENCHFLOW_FILE).write_text(
        benchflow_yaml(tailored.plan, tailored.history.project.folder.name), encoding="utf-8"
    )
    (out / OVERVIEW_FILE).write_text(json.dumps(overview), encoding="utf-8")
    write_report(out / REPORT_FILE, overview)
    return overview


def require_free(out: Path, marker: str) -> None:
    """Refuse a folder that holds anything but an earlier result of the same kind."""
    if out.exists() and not (out.is_dir() and ((out / marker).exists() or not any(out.iterdir()))):
        raise InputError(
            "this exists and is not ctxload's output", place=out, hint="Choose a new or empty folder."
        )


def write_plan(plan: Plan, out: Path) -> None:
    with replacing(out / PLAN_FILE) as draft:
        draft.write_text(plan.model_dump_json(), encoding="utf-8")
    for driver in DRIVERS.values():
        driver.write(out)
