"""The findings of `stress` and `hunt` as overviews for the report."""

from collections import Counter
from collections.abc import Mapping
from typing import Any

from ctxload_assets.report import charts
from ctxload_assets.report.charts import amount
from ctxload_assets.search.hunt.findings import HuntFindings
from ctxload_assets.search.stress.findings import Mix, StressFindings

Table = list[tuple[str, ...]]
_COLORS = (charts.BLUE, charts.ORANGE, charts.RED, charts.GREY, "#16a34a", "#9333ea")
_SHOWN_CORNERS, _SHOWN_INPUTS, _SHOWN_METHODS = 12, 15, 10


def _shares(mix: Mapping[str, float]) -> str:
    ordered = sorted(mix.items(), key=lambda item: -item[1])
    return ordered[0][0] if len(mix) == 1 else " + ".join(f"{name} ({share:.0%})" for name, share in ordered)


def mix_table(found: StressFindings) -> Table:
    return [
        ("Resource", "Mix", "Users", "Requests/s", "Predicted", "Measured", "Runs", "Test"),
        *(
            (
                mix.resource,
                _shares(mix.mix),
                amount(mix.users),
                amount(mix.requests_per_s),
                f"{mix.predicted:.1%}",
                f"{mix.measured:.1%}" + " (missed)" * (not mix.reached),
                str(mix.runs),
                mix.test,
            )
            for mix in found.mixes
        ),
    ]


def _stress_lead(found: StressFindings) -> str:
    said = []
    if reached := [mix for mix in found.mixes if mix.reached]:
        worst = min(reached, key=lambda mix: mix.users)
        said.append(
            f"{amount(worst.users)} users of {_shares(worst.mix)} bring {worst.resource} to {worst.measured:.0%}."
        )
    for first in found.headroom[:1]:
        said.append(
            f"With the test's own mix, {first.resource} saturates at {first.saturates_at:,.1f} times its peak."
        )
    return " ".join(said)


def stress_overview(found: StressFindings) -> dict[str, Any]:
    names, colors = list(found.servers), _COLORS * len(found.servers)
    demands = {
        name: ([one.demand_ms[name] for one in found.classes], color)
        for name, color in zip(names, colors, strict=False)
    }
    numbers = list(range(1, len(found.history) + 1))
    levels = [
        charts.line(
            name,
            numbers,
            [100.0 * run.utilizations[name] for run in found.history],
            color,
            mode="lines+markers",
        )
        | {"text": [charts.label(run.purpose) for run in found.history]}
        for name, color in zip(names, colors, strict=False)
    ]
    levels.append(
        charts.line("Target", numbers, [100.0 * found.utilization] * len(numbers), "#1e293b", dash="dash")
    )
    headroom: Table = [
        ("Resource", "At the test's peak", f"{found.utilization:.0%} at", "Full at", "Measured up to")
    ]
    headroom += [
        (
            one.resource,
            f"{one.utilization:.1%}",
            *(f"{x:,.1f} times" for x in (one.at_target, one.saturates_at, one.checked_at)),
        )
        for one in found.headroom
    ]
    corners: Table = [("Mix", "Users", "Requests/s", "At the target")]
    corners += [
        (_shares(one.mix), amount(one.users), amount(one.requests_per_s), ", ".join(one.resources))
        for one in found.switching_points[:_SHOWN_CORNERS]
    ]
    servers = ", ".join(f"{count} for {name}" for name, count in found.servers.items())
    sections = [
        found.mixes
        and {
            "heading": "Worst mixes",
            "text": "Users have their real think times. Each mix has a test folder beside this report.",
            "table": mix_table(found),
        },
        found.headroom
        and {
            "heading": "Headroom of the test's own mix",
            "text": "Beyond what was measured, utilization is taken to grow in proportion to the load.",
            "table": headroom,
        },
        found.classes
        and {
            "heading": "What a request costs",
            "text": f"Service demands from the Kalman filter, with these numbers of servers: {servers}.",
            "chart": charts.bars([one.name for one in found.classes], demands, "milliseconds", "group"),
        },
        found.switching_points
        and {
            "heading": "Extreme mixes on the model",
            "text": "Those within the load ceiling, the fewest users first. At two resources, the bottleneck switches.",
            "table": corners,
        },
        found.history
        and {
            "heading": "Runs",
            "text": f"The first {found.calibration_runs} calibrate the model.",
            "chart": charts.figure(levels, "run", "utilization in percent"),
        },
    ]
    return {
        "title": f"Worst mixes of {found.name}",
        "lead": " ".join(filter(None, [found.problem, _stress_lead(found)])),
        "status": "bad" if found.problem else "",
        "figures": [
            ("target utilization", f"{found.utilization:.0%}"),
            ("mixes within 5% of it", f"{sum(mix.reached for mix in found.mixes)} of {len(found.mixes)}"),
            (f"runs, {found.calibration_runs} of them to calibrate", str(found.runs)),
            ("requests a second as the ceiling", amount(found.ceiling_requests_per_s)),
        ],
        "notes": found.notes,
        "sections": list(filter(None, sections)),
    }


def mix_overview(found: StressFindings, mix: Mix) -> dict[str, Any]:
    return {
        "title": f"Load test: {found.name}, hard on {mix.resource}",
        "lead": f"Plays {_shares(mix.mix)} with real think times, as `ctxload stress` found it.",
        "figures": [
            ("users", amount(mix.users)),
            ("requests a second", amount(mix.requests_per_s)),
            *((f"{name} in the search", f"{level:.0%}") for name, level in mix.utilizations.items()),
        ],
        "notes": [],
        "sections": [],
    }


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
    unprofiled = ["To see which methods are to blame, send `Server-Timing` headers or give --spans."]
    return {
        "title": f"Slow inputs of {found.name}",
        "lead": " ".join(filter(None, [found.problem, _hunt_lead(found)])),
        "status": "bad" if found.problem else "" if found.slow_inputs else "good",
        "figures": [
            ("slow URLs", f"{len(found.slow_inputs):,}"),
            *[("times as slow as a random script", f"{found.slowdown:,.1f}")] * bool(found.script),
            (
                "requests" + ", until the rules were stable" * bool(found.stable and found.rules),
                f"{found.requests:,}",
            ),
            (f"known inputs timed, of {found.inputs:,}", f"{found.inputs - found.untried:,}"),
        ],
        "notes": found.notes + unprofiled * bool(found.slow_inputs and not methods),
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
