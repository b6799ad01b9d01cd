"""Seeded traffic whose true mean is known."""

from datetime import datetime, timedelta

import numpy as np
import polars as pl

from ctxload_assets.forecast.problem import Problem
from ctxload_assets.groups.intensity import Intensity
from ctxload_assets.times import HOUR_MS

MONDAY = datetime(2025, 1, 6)
MONDAY_MS = 1_736_121_600_000
DAY_MINUTES = 1440


def rhythm(hours):
    """About 1 on average, highest at 14:00, and lower on weekends. `hours` count from a Monday's start."""
    return (1.1 + 0.7 * np.cos((hours - 14) * np.pi / 12)) * np.where(hours // 24 % 7 >= 5, 0.6, 1)


def hourly(mean, past_days, seed=0, **facets):
    """A problem with Poisson counts around the first days of `mean`, which has a column per group or one."""
    mean = mean.reshape(len(mean), -1)
    load = np.random.default_rng(seed).poisson(mean[: 24 * past_days]).astype(float)
    return Problem(MONDAY_MS, HOUR_MS, load, len(mean) - len(load), pl.DataFrame(facets))


def error(forecast, truth):
    return np.abs(forecast - truth).sum() / truth.sum()


def minutes(days, start=MONDAY, zone="Europe/Prague"):
    end = start + timedelta(days=days)
    return pl.datetime_range(start, end, "1m", closed="left", time_unit="ms", time_zone=zone, eager=True)


def hours_of(times):
    return (times.dt.replace_time_zone(None).dt.epoch("ms").to_numpy() - MONDAY_MS) / HOUR_MS


def intensity(times, arrivals, seed=0, clicks=4.0):
    """Sessions arrive at the mean rates `arrivals`, stay three minutes, and make `clicks` requests."""
    counts = np.random.default_rng(seed).poisson(arrivals[: len(times)]).astype(np.float32)
    requests = (counts * clicks).astype(np.float32)
    return Intensity(times, tuple(range(counts.shape[1])), 3 * counts, counts, requests)


def no_facets(_times):
    return pl.DataFrame()


def sales(times):
    """Two hours every fifth day, from 9:00, 12:00 or 15:00 in turn."""
    day, hour = np.divmod(hours_of(times), 24)
    since = hour - 9 - 3 * (day // 5 % 3)
    return pl.DataFrame({"sale": (day % 5 == 2) & (since >= 0) & (since < 2)})
