"""The findings of `hunt` as overviews for the report."""

from collections import Counter
from typing import Any

from ctxload_assets.report import charts
from ctxload_assets.report.charts import amount
from ctxload_assets.report.page import Table
from ctxload_assets.search.hunt.findings import HuntFindings

_SHOWN_INPUTS, _SHOWN_METHODS = 15, 10


def rule_table(found: HuntFindings) -> Table:
    rows = ((one.rule, f"{amount(one.ms)} ms", f"{one.slow} of {one.inputs}") for one in found.rule_facts)
    return [("Slow if", "Median", "Slow inputs"), *rows]


def _hunt_lead(found: HuntFindings) -> str:
    if not found.slow_inputs:
        return f"No slow input was found in {found.requests:,} requests, so there is no rule."
    worst, blamed = found.slowest[0], [one.name for one in found.method_facts[:1] if one.score > 0]
    lead = f"{worst.request} takes {amount(worst.ms)} ms, where {amount(found.usual_ms)} ms is usual."
    return lead + "".join(f" Look at {name} first." for name in blamed)


def hunt_overview(found: HuntFindings) -> dict[str, Any]:
    methods, sent = found.method_facts[:_SHOWN_METHODS], [one.requests for one in found.rounds]
    spent = {
        "In slow requests": ([one.slow_ms for one in methods], charts.RED),
        "In fast requests": ([one.fast_ms for one in methods], charts.BLUE),
    }
    course = [
        charts.line(
            "Slowest proven input", sent, [one.slowest_ms or None for one in found.rounds], charts.RED
        ),
        charts.line("Mean of the round", sent, [one.mean_ms for one in found.rounds], charts.BLUE),
        charts.line("Random script", sent, [found.random_ms] * len(sent), charts.GREY, dash="dash"),
    ]
    slowest = [(one.request, f"{amount(one.ms)} ms", str(one.tries)) for one in found.slowest[:_SHOWN_INPUTS]]
    sections = [
        found.rules
        and {
            "heading": "Rules",
            "text": "To overrule one, hunt again with --fast and its text.",
            "table": rule_table(found),
        },
        methods
        and {
            "heading": "Methods",
            "text": "Ranked by how much more they matter in slow requests than in fast ones.",
            "chart": charts.bars(
                [one.name for one in methods], spent, "own milliseconds per request", "group"
            ),
        },
        slowest
        and {
            "heading": "Slow inputs" if found.slow_inputs else "The least fast inputs",
            "table": [("Request", "Median", "Tries"), *slowest],
        },
        sent and {"heading": "The search", "chart": charts.figure(course, "requests sent", "milliseconds")},
    ]
    figures = [("slow URL" if len(found.slow_inputs) == 1 else "slow URLs", f"{len(found.slow_inputs):,}")]
    if found.script:
        figures.append(("times as slow as a random script", f"{found.slowdown:,.1f}"))
    stable = ", until the rules were stable" if found.stable and found.rules else ""
    figures.append((f"requests{stable}", f"{found.requests:,}"))
    figures.append((f"known inputs timed, of {found.inputs:,}", f"{found.inputs - found.untried:,}"))
    notes = list(found.notes)
    if found.slow_inputs and not methods:
        notes.append("To see which methods are to blame, send `Server-Timing` headers or give --spans.")
    return {
        "title": f"Slow inputs of {found.name}",
        "lead": " ".join(filter(None, [found.problem, _hunt_lead(found)])),
        "status": "bad" if found.problem else "" if found.slow_inputs else "good",
        "figures": figures,
        "notes": notes,
        "sections": list(filter(None, sections)),
    }


def script_overview(found: HuntFindings) -> dict[str, Any]:
    rows = [(request, str(times)) for request, times in Counter(found.script).items()]
    return {
        "title": f"Load test: the slow inputs of {found.name}",
        "lead": "One user repeats the script that `ctxload hunt` found. Add users with `run --scale`.",
        "figures": [("per request in the search", f"{amount(found.steered_ms)} ms")],
        "notes": [],
        "sections": [{"heading": "The script", "table": [("Request", "Times"), *rows]}],
    }
