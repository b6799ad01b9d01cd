"""Tables, schemas and charts for the asset pages."""

from base64 import b64encode
from collections.abc import Mapping
from typing import Any

import dagster as dg
import polars as pl
import polars.selectors as cs

from ctxload_assets.report.svg import line_chart_svg


def columns(**described: tuple[str, str]) -> dict[str, Any]:
    """Each column's type and description."""
    schema = dg.TableSchema([dg.TableColumn(name, kind, text) for name, (kind, text) in described.items()])
    return {"dagster/column_schema": schema}


def preview(rows: pl.DataFrame) -> dg.TableMetadataValue:
    """A table rather than Markdown, so that names from logs stay text."""
    shown = rows.head(50).with_columns(cs.temporal().cast(pl.String), cs.float().round(4))
    schema = dg.TableSchema([dg.TableColumn(name, str(kind).lower()) for name, kind in shown.schema.items()])
    return dg.MetadataValue.table([dg.TableRecord(row) for row in shown.iter_rows(named=True)], schema)


def bars(column: str) -> pl.Expr:
    """Each value as a block character of its height, which makes a chart inside a table."""
    height = (7 * pl.col(column) / pl.col(column).max()).fill_nan(0).round().cast(pl.Int8)
    return height.replace_strict(range(8), [chr(0x2581 + step) for step in range(8)]).alias(column)


def chart(unit: str, series: Mapping[str, pl.DataFrame]) -> dg.MarkdownMetadataValue:
    image = b64encode(line_chart_svg(unit, series).encode()).decode()
    return dg.MetadataValue.md(f"![{unit}](data:image/svg+xml;base64,{image})")


def by_hour(rows: pl.DataFrame) -> pl.DataFrame:
    """Rows of `time, requests` as a line for `chart`."""
    hours = rows.drop_nans().sort("time").group_by_dynamic("time", every="1h").agg(total=pl.sum("requests"))
    return hours.upsample("time", every="1h").fill_null(0)
