"""Tables and schemas for the asset pages."""

from pathlib import Path
from typing import Any

import dagster as dg
import polars as pl
import polars.selectors as cs

from ctxload_assets.report.page import REPORT_FILE
from ctxload_assets.report.server import report_address


def columns(**described: str) -> dict[str, Any]:
    schema = dg.TableSchema([dg.TableColumn(name, description=text) for name, text in described.items()])
    return {"dagster/column_schema": schema}


def preview(rows: pl.DataFrame) -> dg.TableMetadataValue:
    """A table rather than Markdown, so that names from logs stay text."""
    shown = rows.head(50).with_columns(cs.temporal().cast(pl.String), cs.float().round(4))
    schema = dg.TableSchema([dg.TableColumn(name) for name in shown.columns])
    return dg.MetadataValue.table([dg.TableRecord(row) for row in shown.iter_rows(named=True)], schema)


def bars(column: str) -> pl.Expr:
    """Each value as a block character of its height, which makes a chart inside a table."""
    height = (7 * pl.col(column) / pl.col(column).max()).fill_nan(0).round().cast(pl.Int8)
    return height.replace_strict(range(8), [chr(0x2581 + step) for step in range(8)]).alias(column)


def report_link(project_folder: Path, folder: Path) -> dict[str, Any]:
    link = dg.MetadataValue.url(report_address(project_folder, folder / REPORT_FILE))
    return {"report": link, "folder": dg.MetadataValue.path(folder)}
