"""How near a test's traffic is to real traffic, by the metrics of Schulz et al. (2021, 5.2).

Traffic is rows of `second, session, endpoint`, with seconds counted from the start of the compared time.
"""

from dataclasses import dataclass

import numpy as np
import polars as pl


@dataclass(frozen=True)
class Fidelity:
    """0 is a perfect match. A normalized D above 1.358 means that the two differ at the 5% level."""

    # Per minute, the norm of each endpoint's relative difference in share; the mean over the minutes.
    request_mix: float
    # The differences in requests, summed minute by minute, hour by hour, and taken once over all.
    request_gap: float
    hourly_gap: float
    total_gap: float
    # The total variation distance between the endpoints' shares over all.
    total_mix: float
    length_d: float
    duration_d: float
    length_d_normalized: float
    duration_d_normalized: float


def _ks(test: pl.Series, real: pl.Series) -> tuple[float, float]:
    from scipy.stats import ks_2samp

    if test.is_empty() or real.is_empty():
        return 1.0, 0.0
    distance = float(ks_2samp(test, real, method="asymp").statistic)
    return distance, distance * float(np.sqrt(len(test) * len(real) / (len(test) + len(real))))


def compare(test: pl.DataFrame, real: pl.DataFrame, seconds: float) -> Fidelity:
    second = pl.col("second")
    inside = second.is_between(0, seconds, closed="left")
    both = pl.concat(
        rows.filter(inside).select(
            "endpoint",
            minute=second // 60,
            test=pl.lit(float(rows is test)),
            real=pl.lit(float(rows is real)),
        )
        for rows in (test, real)
    )
    counts = both.group_by("minute", "endpoint").sum()
    tested, seen = pl.col("test"), pl.col("real")

    def gap(by: pl.Expr) -> float:
        return float(
            counts.group_by(by)
            .agg(tested.sum(), seen.sum())
            .select((tested - seen).abs().sum() / seen.sum())
            .item()
        )

    shares = counts.with_columns(
        (part / part.sum().over("minute")).fill_nan(0) for part in (tested, seen)
    ).filter(seen > 0)
    norms = shares.group_by("minute").agg(norm=((tested - seen) / seen).pow(2).sum().sqrt())
    overall = (
        counts.group_by("endpoint")
        .sum()
        .select(((tested / tested.sum()).fill_nan(0) - seen / seen.sum()).abs().sum() / 2)
    )
    # Both are cut at the end alike, and durations are whole seconds, as most logs have them.
    sessions = [
        rows.filter(second < seconds)
        .group_by("session")
        .agg(second.min(), length=pl.len(), duration=(second.max() - second.min() + 1e-6).floor())
        .filter(inside)
        for rows in (test, real)
    ]
    length, duration = (_ks(sessions[0][name], sessions[1][name]) for name in ("length", "duration"))
    minute = pl.col("minute")
    gaps = (gap(minute), gap(minute // 60), gap(minute * 0))
    return Fidelity(
        norms.select(pl.mean("norm")).item(),
        *gaps,
        overall.item(),
        length[0],
        duration[0],
        length[1],
        duration[1],
    )
