"""Run a test folder, once or for each of its configurations, and write the reports."""

from pathlib import Path

from ctxload_assets.errors import Exit, InputError
from ctxload_assets.execute import exploration
from ctxload_assets.execute.running import new_run_folder, run_plan
from ctxload_assets.execute.setup import Setup, check_ready
from ctxload_assets.execute.verdict import Outcome, junit_xml, load_outcome
from ctxload_assets.report.exploration import exploration_overview
from ctxload_assets.report.overview import OVERVIEW_FILE
from ctxload_assets.report.page import REPORT_FILE, write_report
from ctxload_assets.report.run import run_overview
from ctxload_assets.store.files import read_json, remove
from ctxload_assets.tailor.plan import Plan, load_plan
from ctxload_assets.tailor.variants import scaled, shortened


def plan_for_run(test: Path, scale: float = 1, seconds: float | None = None) -> Plan:
    plan = load_plan(test)
    plan = plan if scale == 1 else scaled(plan, scale)
    return shortened(plan, seconds) if seconds else plan


def results_folder(plan: Plan, setup: Setup) -> Path:
    exploring = exploration.is_exploration(plan)
    return exploration.folder_for(plan, setup) if exploring else new_run_folder(setup.test / "runs")


def run_test(plan: Plan, setup: Setup, out: Path, *, compare: Path | None = None) -> Outcome:
    """One run, in the plan's first configuration if it names any."""
    if (out / "results").exists():
        raise InputError("this folder holds a run already", place=out, hint="Choose a new one.")
    earlier = load_outcome(compare) if compare else None
    check_ready(plan, setup)
    out.mkdir(parents=True, exist_ok=True)
    run = run_plan(
        exploration.configured(plan, plan.experiments[0], setup) if plan.experiments else plan, setup, out
    )
    write_report(out / REPORT_FILE, run_overview(run, earlier), read_json(setup.test / OVERVIEW_FILE))
    return run.outcome


def explore(plan: Plan, setup: Setup, out: Path) -> Exit:
    """The status is the worst of all runs."""
    check_ready(plan, setup)
    exploration.require_command(plan, setup)
    try:
        for values, folder in exploration.pending(plan, setup, out):
            remove(folder)
            one = plan.model_copy(
                update={"name": f"{plan.name} ({exploration.describe(values)})", "experiments": [values]}
            )
            if run_test(one, setup, folder).verdict == "stopped":
                break
    finally:
        results = exploration.results(plan, out)
        write_report(
            out / REPORT_FILE, exploration_overview(plan.name, results), read_json(setup.test / OVERVIEW_FILE)
        )
        (out / "junit.xml").write_bytes(junit_xml([outcome for *_, outcome in results if outcome]))
    return exploration.status(results)
