"""A run as an overview for the report."""

from typing import Any

import polars as pl

from ctxload_assets.execute.running import Run
from ctxload_assets.execute.verdict import Figures, Outcome
from ctxload_assets.report import charts
from ctxload_assets.report.page import Table
from ctxload_assets.times import Duration

_VERDICTS = {
    "passed": "Passed: every gate holds.",
    "failed": "Failed: at least one gate does not hold.",
    "no gates": "Finished. The scenario has no gates, so nothing was judged.",
    "invalid": "Invalid: the planned load was not delivered, so the figures prove nothing.",
    "stopped": "Stopped early. These are the results up to then.",
}


def show_ms(value: float | None) -> str:
    return "-" if value is None else f"{value:,.0f} ms" if value >= 9.95 else f"{value:.1f} ms"


def summary(outcome: Outcome) -> dict[str, Any]:
    total = outcome.total
    return {
        "title": f"Run of {outcome.name}",
        "lead": _VERDICTS[outcome.verdict],
        "status": {"passed": "good", "no gates": ""}.get(outcome.verdict, "bad"),
        "figures": [
            (f"requests, of {total.planned:,} planned", f"{total.requests:,}"),
            ("errors", f"{total.errors / max(1, total.requests):.2%}"),
            ("median response time", show_ms(total.p50_ms)),
            ("or less for 95% of the requests", show_ms(total.p95_ms)),
        ],
        "notes": outcome.reasons,
    }


def gate_table(outcome: Outcome) -> Table:
    return [
        ("Gate", "Measured", "Result"),
        *((gate.gate, gate.said, "passed" if gate.passed else "FAILED") for gate in outcome.gates),
    ]


def endpoint_table(outcome: Outcome, earlier: Outcome | None) -> Table:
    rows: Table = [("Endpoint", "Requests", "Planned", "Errors", "Median", "95%", "99%")]
    if earlier:
        rows[0] += ("95% earlier",)
    for one in (outcome.total, *outcome.endpoints):
        counts = (f"{count:,}" for count in (one.requests, one.planned, one.errors))
        rows.append((one.endpoint, *counts, *map(show_ms, (one.p50_ms, one.p95_ms, one.p99_ms))))
        if earlier:
            rows[-1] += (_beside(one, earlier),)
    return rows


def _beside(now: Figures, earlier: Outcome) -> str:
    same = (one.p95_ms for one in (earlier.total, *earlier.endpoints) if one.endpoint == now.endpoint)
    then = next(same, None)
    return show_ms(then) + (f" (now {now.p95_ms / then - 1:+.0%})" if then and now.p95_ms else "")


def run_overview(run: Run, earlier: Outcome | None) -> dict[str, Any]:
    outcome, latency = run.outcome, pl.col("latency_ms")
    bins = pl.DataFrame({"bin": range(max(1, int(outcome.seconds // run.bin_s)))})
    measured = run.measurements.measured().group_by(bin=(pl.col("second") // run.bin_s).cast(pl.Int64))
    achieved = measured.agg(
        sent=pl.len(), errors=(1 - pl.col("ok")).sum(), p50=latency.median(), p95=latency.quantile(0.95)
    )
    planned = run.planned.filter("sent").group_by("bin").agg(pl.sum("requests"))
    rows = bins.join(planned, "bin", "left").join(achieved, "bin", "left").sort("bin")
    rows = rows.with_columns(pl.col("requests", "sent", "errors").fill_null(0) / run.bin_s)
    x, axis = (rows["bin"] + 0.5) * run.bin_s, "seconds into the test"
    load = [
        charts.line("Planned", x, rows["requests"], charts.GREY, dash="dash"),
        charts.line("Achieved", x, rows["sent"], charts.BLUE),
        charts.line("Errors", x, rows["errors"], charts.RED),
    ]
    latencies = [
        charts.line("Median", x, rows["p50"], charts.BLUE),
        charts.line("95%", x, rows["p95"], charts.ORANGE),
    ]
    how = f"Sent by {outcome.driver} to {outcome.target} for {Duration(seconds=round(outcome.seconds))}."
    sections: list[dict[str, Any]] = (
        [{"heading": "Gates", "table": gate_table(outcome)}] if outcome.gates else []
    )
    sections += [
        {
            "heading": "Planned and achieved load",
            "text": how,
            "chart": charts.figure(load, axis, "requests a second"),
        },
        {"heading": "Response times", "chart": charts.figure(latencies, axis, "milliseconds")},
    ]
    for name in run.measurements.watches:
        samples = run.measurements.samples(name, outcome.seconds)
        trace = charts.line(name, samples["second"], samples["value"], charts.BLUE)
        sections.append(
            {"heading": name, "chart": charts.figure([trace], axis, name, height=240, showlegend=False)}
        )
    return summary(outcome) | {
        "sections": [*sections, {"heading": "By endpoint", "table": endpoint_table(outcome, earlier)}]
    }
