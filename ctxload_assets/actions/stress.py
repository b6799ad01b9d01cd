"""Search a test's worst mixes, and write the findings, the report and the tests that reproduce them."""

from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

from ctxload_assets.actions.findings import clear_findings, write_found_test
from ctxload_assets.errors import InputError, suggest
from ctxload_assets.execute.setup import Setup, check_ready, require_listening
from ctxload_assets.report.page import REPORT_FILE, write_report
from ctxload_assets.report.stress import mix_overview, stress_overview
from ctxload_assets.search.budget import FINDINGS_FILE, Budget, Halted
from ctxload_assets.search.plans import derived
from ctxload_assets.search.stress.classes import endpoint_classes, group_classes, peak_requests, real_plan
from ctxload_assets.search.stress.findings import StressFindings
from ctxload_assets.search.stress.loop import StressSearch
from ctxload_assets.search.stress.probe import LiveProber
from ctxload_assets.store.files import write_json
from ctxload_assets.tabular import column_key
from ctxload_assets.tailor.plan import load_plan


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
