"""`ctxload forecast`: a load history and its context in, a forecast out. It needs no project."""

from pathlib import Path
from typing import Any

import click

from ctxload_assets.cli.common import say, say_notes
from ctxload_assets.errors import naming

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
def forecast(history: Path, until: str, out: Path, **options: Any) -> None:
    """Forecast a load history, with a band and the peak to test for."""
    from ctxload_assets.actions.forecast_file import SUMMARY_FILE, TABLE_FILE, forecast_file
    from ctxload_assets.report.charts import amount
    from ctxload_assets.report.page import REPORT_FILE
    from ctxload_assets.times import parse_moment

    with naming("--until"):
        end = parse_moment(until)
    table, summary = forecast_file(history, end, out, **options)
    say(f"Forecast {len(table):,} steps, from {table['time'][0]} to {table['time'][-1]}.")
    say(f"Expected peak: {amount(summary['expected_peak'])} at {summary['expected_peak_time']}.")
    say(f"Peak to test for, at {100 * summary['confidence']:g}% confidence: {amount(summary['peak'])}.")
    say_notes(summary["notes"])
    say(f"Wrote {out / TABLE_FILE}, {out / SUMMARY_FILE} and {out / REPORT_FILE}.")
