"""The folder of a search's findings, and the tests in it."""

import re
from pathlib import Path

import polars as pl

from ctxload_assets.actions.tailor import require_free, write_plan
from ctxload_assets.errors import InputError
from ctxload_assets.report.overview import OVERVIEW_FILE
from ctxload_assets.report.page import REPORT_FILE, Overview, write_report
from ctxload_assets.search.budget import FINDINGS_FILE
from ctxload_assets.store.files import remove, write_json
from ctxload_assets.tailor.plan import PLAN_FILE, Plan
from ctxload_assets.times import from_ms


def clear_findings(out: Path, test: Path) -> None:
    """Make room for a search's results. Those of an earlier search in the same folder are replaced."""
    require_free(out, FINDINGS_FILE)
    if test.resolve().is_relative_to(out.resolve()):
        raise InputError("the test to start from is in this folder", place=out, hint="Choose another --out.")
    for path in out.glob("*"):
        found_test = re.fullmatch(r"test(-\d+)?", path.name) and (path / PLAN_FILE).exists()
        if found_test or path.name in ("runs", REPORT_FILE):
            remove(path)
    write_json(out / FINDINGS_FILE, {"problem": "The search has not finished."})


def write_found_test(plan: Plan, overview: Overview, folder: Path) -> None:
    write_plan(plan, folder)
    time = from_ms(plan.clock[0][1], plan.timezone).isoformat(timespec="seconds")
    rows = [(time, group.id, group.users[-1], group.sessions[-1] / plan.end_s) for group in plan.groups]
    table = pl.DataFrame(rows, ["time", "group", "users", "arrivals_per_s"], orient="row")
    table.write_csv(folder / "workload.csv", float_scientific=False)
    write_json(folder / OVERVIEW_FILE, overview)
    write_report(folder / REPORT_FILE, overview)
