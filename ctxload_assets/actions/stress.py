"""Search a test's worst mixes, and write the findings, the report and the tests that reproduce them."""

import re
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

import polars as pl

from ctxload_assets.actions.tailor import require_free, write_plan
from ctxload_assets.errors import InputError, suggest
from ctxload_assets.execute.running import Setup, check_ready, require_listening
from ctxload_assets.report.overview import OVERVIEW_FILE
from ctxload_assets.report.page import REPORT_FILE, Overview, write_report
from ctxload_assets.report.search import mix_overview, stress_overview
from ctxload_assets.search.budget import FINDINGS_FILE, Budget, Halted
from ctxload_assets.search.plans import derived
from ctxload_assets.search.stress.classes import endpoint_classes, group_classes, peak_requests, real_plan
from ctxload_assets.search.stress.findings import StressFindings
from ctxload_assets.search.stress.loop import StressSearch
from ctxload_assets.search.stress.probe import LiveProber
from ctxload_assets.store.files import remove, write_json
from ctxload_assets.tabular import column_key
from ctxload_assets.tailor.plan import PLAN_FILE, Plan, load_plan
from ctxload_assets.times import from_ms


def stress_test(
    setup: Setup,
    out: Path,
    *,
    resources: Sequence[str],
    utilization: float,
    servers: Mapping[str, int],
    endpoints: Sequence[str],
    max_load: float,
    seconds: float,
    warm_up_s: float,
    budget_s: float,
    tell: Callable[[str], None],
) -> StressFindings:
    plan, names = load_plan(setup.test), {column_key(name): name for name in resources}
    counts = dict.fromkeys(names.values(), 1)
    for name, count in servers.items():
        if column_key(name) not in names:
            raise InputError(
                f"--servers names {name!r}, which is no --resource", hint=suggest(name, resources)
            )
        counts[names[column_key(name)]] = count
    peak = peak_requests(plan)
    classes = endpoint_classes(plan, peak, endpoints) if endpoints else group_classes(plan, peak)
    prober = LiveProber(classes, list(counts), setup, out / "runs", warm_up_s, Budget(budget_s))
    check_ready(derived(plan, plan.groups, 1, collect=list(counts)), setup)
    require_listening(setup.target)
    try:
        prober.read()
    except Halted as halt:
        raise InputError(halt.cause, hint=f"{halt.hint}.") from None
    clear_findings(out, setup.test)
    search = StressSearch(
        classes, counts, utilization, max_load * float(peak["rate"].sum()), seconds, prober, tell
    )
    found = search.run()
    if endpoints:
        # Some endpoints alone are not the test, so they say nothing of its headroom.
        found.headroom = []
    for number, (mix, (rates, users)) in enumerate(zip(found.mixes, search.loads, strict=True), 1):
        if rates.any():
            mix.test = "test" if number == 1 else f"test-{number}"
            changes = {"name": f"{plan.name}-{mix.resource}", "collect": list(counts)}
            steady = real_plan(classes, rates, users).model_copy(update=changes)
            write_found_test(steady, mix_overview(found, mix), out / mix.test)
    write_report(out / REPORT_FILE, stress_overview(found))
    write_json(out / FINDINGS_FILE, found.model_dump())
    return found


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
