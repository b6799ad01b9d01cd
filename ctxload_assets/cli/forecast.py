"""`ctxload forecast`: a load history and its context in, a forecast out. It needs no project."""

import json
from pathlib import Path

import click

from ctxload_assets.cli.common import say, say_notes
from ctxload_assets.errors import InputError, naming

_FILE = click.Path(exists=True, dir_okay=False, path_type=Path)


@click.command()
@click.option("--history", type=_FILE, required=True, help="CSV with a time column and a column per group.")
@click.option("--context", type=_FILE, help="Facets for the past and the future, such as holidays.")
@click.option("--until", required=True, metavar="TIME", help="The forecast's end, which is excluded.")
@click.option(
    "--out",
    type=click.Path(file_okay=False, path_type=Path),
    required=True,
    help="Folder for forecast.csv, summary.json and report.html.",
)
@click.option(
    "--forecaster", default="default", metavar="NAME", help="default, last-week, prophet or telescope."
)
@click.option(
    "--confidence",
    type=click.FloatRange(0, 1, min_open=True, max_open=True),
    default=0.9,
    show_default=True,
    help="How sure it is that the real peak stays under the reported one.",
)
@click.option(
    "--timezone", metavar="TZ", help="Where the users live, if the times are not in their local time."
)
@click.option("--total-only", is_flag=True, help="Forecast the total, and split it as in the latest week.")
def forecast(
    history: Path,
    context: Path | None,
    until: str,
    out: Path,
    forecaster: str,
    confidence: float,
    timezone: str | None,
    total_only: bool,
) -> None:
    """Forecast a load history, with a band and the peak to test for."""
    import numpy as np
    import polars as pl

    from ctxload_assets.context.facets import Facets
    from ctxload_assets.context.files import read_facets
    from ctxload_assets.forecast.forecasters import choose
    from ctxload_assets.forecast.load_file import read_load
    from ctxload_assets.forecast.prediction import Prediction
    from ctxload_assets.report.charts import amount
    from ctxload_assets.report.forecast import forecast_overview
    from ctxload_assets.report.page import REPORT_FILE, write_report
    from ctxload_assets.times import parse_moment, zone_named

    method = choose(forecaster, {})
    with naming("--until"):
        end = parse_moment(until)
    table_path, summary_path = out / "forecast.csv", out / "summary.json"
    for given in (history, context):
        if given and given.resolve() in (table_path.resolve(), summary_path.resolve()):
            raise InputError(
                "the forecast would overwrite this input", place=given, hint="Choose another --out."
            )
    load = read_load(history, zone_named(timezone) if timezone else None)
    facets = read_facets(context, load.zone) if context else Facets()
    wanted = load.times_until(end)
    outlook = Prediction(load.history, facets.at, wanted, method, total_only=total_only)

    (expected,) = outlook.expected
    total = expected.sum(axis=1, dtype=np.float64)
    low, high = outlook.band(0)
    times = load.notation.write(wanted)
    columns = dict(zip(load.groups, expected.T, strict=True))
    table = pl.DataFrame({"time": times, **columns, "total": total, "total_low": low, "total_high": high})
    top = float(total.max())
    peak = top * outlook.uplift(np.arange(len(total)), 0, 1.0, confidence)
    notes = [*load.notes, *outlook.notes]
    summary = {
        "peak": peak,
        "confidence": confidence,
        "expected_peak": top,
        "expected_peak_time": times[int(total.argmax())],
        "forecaster": forecaster,
        "notes": notes,
    }
    try:
        out.mkdir(parents=True, exist_ok=True)
        table.with_columns(pl.exclude("time").cast(pl.Float64).round_sig_figs(10)).write_csv(table_path)
        summary_path.write_text(json.dumps(summary, indent=2) + "\n", encoding="utf-8")
        write_report(out / REPORT_FILE, forecast_overview(load, table.with_columns(wanted), facets, summary))
    except OSError as error:
        raise InputError(f"cannot write there: {error.strerror or error}", place=out) from error

    say(f"Forecast {len(table):,} steps, from {times[0]} to {times[-1]}.")
    say(f"Expected peak: {amount(top)} at {summary['expected_peak_time']}.")
    say(f"Peak to test for, at {100 * confidence:g}% confidence: {amount(peak)}.")
    say_notes(notes)
    say(f"Wrote {table_path}, {summary_path} and {out / REPORT_FILE}.")
