"""Turn a scenario into a test folder."""

import json
from datetime import datetime
from pathlib import Path
from typing import Any

from ctxload_assets.actions.context import current_facets
from ctxload_assets.drivers.catalog import DRIVERS
from ctxload_assets.errors import InputError
from ctxload_assets.learning.history import History
from ctxload_assets.report.overview import OVERVIEW_FILE, overview_of
from ctxload_assets.report.page import REPORT_FILE, write_report
from ctxload_assets.scenario.model import Scenario
from ctxload_assets.settings import Project
from ctxload_assets.store.files import replacing
from ctxload_assets.tailor.plan import PLAN_FILE, Plan
from ctxload_assets.tailor.simulate import iso_times
from ctxload_assets.tailor.tailoring import tailor
from ctxload_assets.tailor.workload import workload_table


def tailor_test(
    project: Project,
    scenario: Scenario,
    out: Path,
    *,
    as_of: datetime | None = None,
    forecaster: str | None = None,
    seed: int = 0,
) -> dict[str, Any]:
    """Write the test and return its overview. An earlier test in `out` is replaced, and its runs stay."""
    require_free(out, PLAN_FILE)
    name, history = Path(scenario.source.name).stem, History.load(project, as_of)
    tailored = tailor(name, scenario, history, current_facets(project), forecaster=forecaster, seed=seed)
    overview = overview_of(tailored)
    write_plan(tailored.plan, out)
    rows = workload_table(tailored.aggregated.workload)
    rows = rows.with_columns(iso_times(rows["time"]).str.replace(".000", "", literal=True))
    rows.write_csv(out / "workload.csv", float_scientific=False)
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
