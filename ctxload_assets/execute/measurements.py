"""What a run has measured so far: the drivers' result rows, and the value of any gate on them."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

import polars as pl

from ctxload_assets.drivers.base import RESULT_COLUMNS
from ctxload_assets.execute.metrics import Watch
from ctxload_assets.scenario.gates import ERRORS, LATENCY, THROUGHPUT, Gate
from ctxload_assets.tabular import column_key
from ctxload_assets.tailor.plan import Plan

_SCHEMA = pl.Schema(
    zip(
        RESULT_COLUMNS,
        (pl.Float64, pl.Int64, pl.Int32, pl.Int32, pl.Int16, pl.Float32, pl.Float32, pl.Int8),
        strict=True,
    )
)


@dataclass
class Measurements:
    plan: Plan
    folder: Path
    watches: Mapping[str, Watch]
    # The epoch time at which measuring starts, once a driver has said so.
    zero: float | None = None
    rows: pl.DataFrame = field(default_factory=_SCHEMA.to_frame)
    _read: dict[Path, int] = field(default_factory=dict)

    def catch_up(self) -> None:
        for path in self.folder.glob("*.csv"):
            with path.open("rb") as file:
                file.seek(self._read.get(path, 0))
                text = file.read()
            if text := text[: text.rfind(b"\n") + 1]:
                self._read[path] = self._read.get(path, 0) + len(text)
                new = pl.read_csv(text, has_header=False, schema=_SCHEMA)
                self.zero = self.zero or next(iter(new.filter(request=-1)["second"]), None)
                self.rows = pl.concat([self.rows, new.filter(pl.col("request") >= 0)], rechunk=False)

    def measured(self) -> pl.DataFrame:
        """The rows after the warm-up, with each one's `endpoint` id."""
        rows = self.rows.filter(pl.col("second") >= 0)
        return rows.with_columns(endpoint=pl.Series(self.plan.requests.endpoint).gather(rows["request"]))

    def samples(self, metric: str, seconds: float) -> pl.DataFrame:
        """A named metric's `second` and `value` in the measured time."""
        samples = list(self.watches[column_key(metric)].samples) if self.zero else []
        rows = pl.DataFrame(samples, {"second": pl.Float64, "value": pl.Float64}, orient="row")
        return rows.with_columns(pl.col("second") - (self.zero or 0)).filter(
            pl.col("second").is_between(0, seconds)
        )

    def value(self, gate: Gate, seconds: float) -> float | None:
        """The gate's figure over the first `seconds` of measuring, or None without data."""
        if gate.metric not in (LATENCY, ERRORS, THROUGHPUT):
            return statistic(self.samples(gate.metric, seconds)["value"], gate.statistic)
        rows = self.measured()
        if gate.endpoint:
            rows = rows.filter(endpoint=self.plan.endpoints.index(gate.endpoint))
        if rows.is_empty() or seconds <= 0:
            return None
        if gate.metric == LATENCY:
            rows = rows.sort("second") if gate.statistic == "final" else rows
            return statistic(rows["latency_ms"].drop_nulls() / 1000, gate.statistic)
        if gate.statistic in ("average", "sum"):
            total = len(rows) / seconds if gate.statistic == "average" else len(rows)
            return total if gate.metric == THROUGHPUT else statistic(1 - rows["ok"], gate.statistic)
        # The other statistics of a rate are taken over its seconds.
        by_second = rows.group_by(pl.col("second").cast(pl.Int64)).agg(
            throughput=pl.len(), errors=1 - pl.mean("ok")
        )
        whole = pl.DataFrame({"second": range(max(1, int(seconds)))}).join(
            by_second, "second", "left", maintain_order="left"
        )
        return statistic(
            whole.with_columns(pl.col(THROUGHPUT).fill_null(0))[gate.metric].drop_nulls(), gate.statistic
        )


def statistic(values: pl.Series, name: str) -> float | None:
    if values.is_empty():
        return None
    value = pl.first().cast(pl.Float64)
    named = {
        "average": value.mean(),
        "maximum": value.max(),
        "minimum": value.min(),
        "final": value.last(),
        "sum": value.sum(),
    }
    chosen = named[name] if name in named else value.quantile(float(name[1:]) / 100, "equiprobable")
    return float(values.to_frame().select(chosen).item())
