"""Hunt for slow inputs, and write the findings, the report and the test that reproduces them."""

import time
from collections.abc import Callable, Sequence
from pathlib import Path
from random import Random

import polars as pl

from ctxload_assets.actions.findings import clear_findings, write_found_test
from ctxload_assets.errors import CtxloadError, InputError
from ctxload_assets.execute.setup import Setup, check_ready, require_listening
from ctxload_assets.learning.history import History
from ctxload_assets.report.hunt import hunt_overview, script_overview
from ctxload_assets.report.page import REPORT_FILE, write_report
from ctxload_assets.search.budget import FINDINGS_FILE, Budget
from ctxload_assets.search.hunt.findings import HuntFindings
from ctxload_assets.search.hunt.inputs import plan_inputs
from ctxload_assets.search.hunt.loop import Hunt, overruling
from ctxload_assets.search.hunt.methods import rank_methods
from ctxload_assets.search.hunt.profiles import Profile, from_otlp, from_server_timing
from ctxload_assets.search.hunt.scripts import LivePlayer, Scripting
from ctxload_assets.search.plans import derived
from ctxload_assets.settings import Project
from ctxload_assets.store.files import write_json
from ctxload_assets.tailor.plan import Plan, load_plan

_LEARNED_WEEKS, _LEARNED_PER_ENDPOINT, _LISTED_METHODS = 4, 2000, 20
# Exporters send their spans in batches, by default every 5 seconds.
_EXPORT_S = 12


def hunt_test(
    setup: Setup,
    out: Path,
    *,
    requests: int,
    seed: int = 0,
    slow: Sequence[str] = (),
    fast: Sequence[str] = (),
    spans: Path | None = None,
    combining: bool = True,
    budget_s: float,
    tell: Callable[[str], None],
) -> HuntFindings:
    plan, rng = load_plan(setup.test), Random(seed)
    inputs = plan_inputs(plan, rng, learned_urls(setup.project, plan))
    if not inputs:
        raise InputError(
            "this test sends no request", place=setup.test, hint="Describe its writes in annotations."
        )
    overrule, scripting = overruling(slow, fast, inputs), Scripting(plan, inputs)
    check_ready(derived(plan, plan.groups, 1), setup)
    require_listening(setup.target)
    if spans and (spans.exists() or not spans.parent.is_dir()):
        from_otlp(spans, ())
    clear_findings(out, setup.test)
    player = LivePlayer(scripting, setup, Budget(budget_s), tracing=bool(spans))
    hunt = Hunt(plan.name, inputs, player, requests, rng, overrule, combining, tell)
    found = hunt.run()
    sent = {one.url for one in hunt.times}
    found.notes += [
        f"{url} was never sent." for url in (*slow, *fast) if url.startswith("/") and url not in sent
    ]
    if found.script:
        _find_methods(hunt, spans)
        found.test = "test"
        again = scripting.reproduction(hunt.script, found.steered_ms)
        write_found_test(
            again.model_copy(update={"name": f"{plan.name}-slow"}), script_overview(found), out / "test"
        )
    write_report(out / REPORT_FILE, hunt_overview(found))
    write_json(out / FINDINGS_FILE, found.model_dump())
    return found


def learned_urls(project: Project | None, plan: Plan) -> list[tuple[str, str, str]]:
    """The main site's recent `endpoint, method, url`, if the project is the one that the test came from."""
    try:
        history = History.load(project) if project else None
    except CtxloadError:
        return []
    if not history or any(
        ours != theirs for ours, theirs in zip(history.endpoints, plan.endpoints[:5], strict=False)
    ):
        return []
    weeks = sorted(history.weeks)[-_LEARNED_WEEKS:]
    rows = (
        pl.concat(history.weeks[week]("urls") for week in weeks)
        .filter(
            pl.col("host").is_null(),
            ~pl.col("made_up"),
            ~pl.col("status").is_between(400, 499).fill_null(False),
        )
        .group_by("endpoint", "method", "url")
        .agg(pl.sum("count"))
        .sort("count", "endpoint", "method", "url", descending=True)
        .group_by("endpoint", maintain_order=True)
        .head(_LEARNED_PER_ENDPOINT)
    )
    return [(history.endpoints[at], method, url) for at, method, url, _ in rows.iter_rows()]


def _find_methods(hunt: Hunt, spans: Path | None) -> None:
    traced: dict[str, Profile] = {}
    if spans:
        try:
            traced = _exported(spans, [answer.trace for answer in hunt.answers])
            if not traced:
                hunt.found.notes.append(f"No span in {spans} has the trace id of a request that was sent.")
        except InputError as error:
            hunt.found.notes.append(f"{error}.")
    slow, doubtful = set(hunt.labels.slow), set(hunt.labels.suspects)
    profiles: dict[bool, list[Profile]] = {True: [], False: []}
    for answer in hunt.answers:
        profile = traced.get(answer.trace) if traced else from_server_timing(answer.timing)
        if profile and answer.input not in doubtful:
            profiles[answer.input in slow].append(profile)
    hunt.found.method_facts = rank_methods(profiles[True], profiles[False] or [{}])[:_LISTED_METHODS]
    hunt.found.methods = [method.name for method in hunt.found.method_facts]


def _exported(spans: Path, traces: list[str]) -> dict[str, Profile]:
    for _ in range(_EXPORT_S):
        if spans.exists() and traces[-1] in spans.read_text(encoding="utf-8", errors="replace").lower():
            break
        time.sleep(1)
    return from_otlp(spans, set(traces))
