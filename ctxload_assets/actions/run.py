"""Run a test folder and write the run's report."""

from pathlib import Path

from ctxload_assets.execute.running import Setup, run_plan
from ctxload_assets.execute.verdict import Outcome, load_outcome
from ctxload_assets.report.overview import OVERVIEW_FILE
from ctxload_assets.report.page import REPORT_FILE, write_report
from ctxload_assets.report.run import run_overview
from ctxload_assets.store.files import read_json
from ctxload_assets.tailor.plan import Plan, load_plan
from ctxload_assets.tailor.variants import scaled, shortened


def plan_for_run(test: Path, scale: float = 1, seconds: float | None = None) -> Plan:
    plan = load_plan(test)
    plan = plan if scale == 1 else scaled(plan, scale)
    return shortened(plan, seconds) if seconds else plan


def run_test(plan: Plan, setup: Setup, out: Path, *, compare: Path | None = None) -> Outcome:
    earlier = load_outcome(compare) if compare else None
    run = run_plan(plan, setup, out)
    write_report(out / REPORT_FILE, run_overview(run, earlier), read_json(setup.test / OVERVIEW_FILE))
    return run.outcome
