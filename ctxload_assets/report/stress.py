"""The findings of `stress` as overviews for the report."""

import re
from collections.abc import Mapping
from typing import Any

from ctxload_assets.report import charts
from ctxload_assets.report.charts import amount
from ctxload_assets.report.page import Table
from ctxload_assets.search.stress.findings import Mix, StressFindings

_COLORS = (charts.BLUE, charts.ORANGE, charts.RED, charts.GREY, "#16a34a", "#9333ea")
_SHOWN_CORNERS = 12


def _named(label: str) -> str:
    """A group's label starts with its id, which beside a number of users would read as an amount."""
    return re.sub(r"^(-?\d+) (.*)", r"\2 [group \1]", label)


def _shares(mix: Mapping[str, float]) -> str:
    ordered = sorted(((_named(label), share) for label, share in mix.items()), key=lambda item: -item[1])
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
    runs_axis = {"title": {"text": "run"}, "dtick": 1 + len(numbers) // 30}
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
            "chart": charts.figure(levels, y="utilization in percent", xaxis=runs_axis),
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
