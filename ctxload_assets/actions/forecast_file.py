"""Forecast a load history in a CSV file, without a project."""

import json
from datetime import datetime
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from ctxload_assets.context.facets import Facets
from ctxload_assets.context.files import read_facets
from ctxload_assets.errors import InputError
from ctxload_assets.forecast.forecasters import choose
from ctxload_assets.forecast.load_file import read_load
from ctxload_assets.forecast.prediction import Prediction
from ctxload_assets.report.forecast import forecast_overview
from ctxload_assets.report.page import REPORT_FILE, write_report
from ctxload_assets.times import zone_named

TABLE_FILE, SUMMARY_FILE = "forecast.csv", "summary.json"


def forecast_file(
    history: Path,
    until: datetime,
    out: Path,
    *,
    context: Path | None = None,
    forecaster: str = "default",
    confidence: float = 0.9,
    timezone: str | None = None,
    total_only: bool = False,
) -> tuple[pl.DataFrame, dict[str, Any]]:
    """Write the table, the summary and the report into `out`, and return the first two."""
    method = choose(forecaster, {})
    table_path, summary_path = out / TABLE_FILE, out / SUMMARY_FILE
    for given in (history, context):
        if given and given.resolve() in (table_path.resolve(), summary_path.resolve()):
            raise InputError(
                "the forecast would overwrite this input", place=given, hint="Choose another --out."
            )
    load = read_load(history, zone_named(timezone) if timezone else None)
    facets = read_facets(context, load.zone) if context else Facets()
    wanted = load.times_until(until)
    prediction = Prediction(load.history, facets.at, wanted, method, total_only=total_only)

    (expected,) = prediction.expected
    total = expected.sum(axis=1, dtype=np.float64)
    low, high = prediction.band(0)
    times = load.notation.write(wanted)
    columns = dict(zip(load.groups, expected.T, strict=True))
    table = pl.DataFrame({"time": times, **columns, "total": total, "total_low": low, "total_high": high})
    top = float(total.max())
    peak = top * prediction.uplift(np.arange(len(total)), 0, 1.0, confidence)
    notes = [*load.notes, *prediction.notes]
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

    return table, summary
