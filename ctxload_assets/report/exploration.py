"""An exploration as an overview for the report."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from ctxload_assets.execute.verdict import Outcome
from ctxload_assets.report import charts
from ctxload_assets.report.page import Table
from ctxload_assets.report.run import show_ms

Results = Sequence[tuple[dict[str, str], Path, Outcome | None]]


def exploration_table(results: Results) -> Table:
    rows = [(*results[0][0], "95% response time", "Result", "Failed gates")]
    for values, _, outcome in results:
        failed = (
            "; ".join(f"{gate.gate} ({gate.said})" for gate in outcome.gates if not gate.passed)
            if outcome
            else ""
        )
        rows.append(
            (
                *values.values(),
                show_ms(outcome.total.p95_ms if outcome else None),
                outcome.verdict if outcome else "not run",
                failed,
            )
        )
    return rows


def exploration_overview(name: str, results: Results) -> dict[str, Any]:
    verdicts = [outcome.verdict if outcome else "not run" for *_, outcome in results]
    colors = {"passed": "#16a34a", "failed": charts.RED}
    series = {
        verdict: (
            [
                outcome.total.p95_ms if outcome and outcome.verdict == verdict else 0.0
                for *_, outcome in results
            ],
            colors.get(verdict, charts.GREY),
        )
        for verdict in dict.fromkeys(verdicts)
    }
    labels = [", ".join(values.values()) for values, *_ in results]
    chart = charts.bars(labels, series, "response time for 95% of the requests, in milliseconds")
    return {
        "title": f"Exploration of {name}",
        "lead": f"{verdicts.count('passed')} of {len(results)} configurations pass their gates.",
        "status": "good" if "passed" in verdicts else "bad",
        "figures": [(verdict, str(verdicts.count(verdict))) for verdict in series],
        "notes": ["Run the same command again to go on."] if "not run" in verdicts else [],
        "sections": [
            {"heading": f"By {', '.join(results[0][0])}", "chart": chart},
            {"heading": "All configurations", "table": exploration_table(results)},
        ],
    }
