"""The seeded generator of the demo shop's synthetic traffic. It shares no code with ctxload's sampler."""

import gzip
import io
from concurrent.futures import ThreadPoolExecutor
from datetime import date, timedelta
from pathlib import Path

import numpy as np
import polars as pl
from numpy.typing import NDArray

from ctxload_assets.context.facets import Facets
from ctxload_assets.demo.kinds import CATEGORIES, KINDS, PRODUCTS, START, Kind
from ctxload_assets.progress import progress
from ctxload_assets.store.files import replacing
from ctxload_assets.times import MINUTE_MS, WEEK, moments, week_bounds

FIRST_WEEK, WEEKS, ZONE = date(2025, 1, 6), 26, "Europe/Prague"
_HOURS = (3, 2, 1, 1, 1, 2, 4, 7, 10, 12, 13, 13, 14, 13, 12, 12, 13, 15, 17, 19, 20, 17, 11, 6)
_WEEKDAYS = (1.05, 1.0, 1.0, 1.0, 0.9, 0.9, 1.15)
_SALE_PACE = 0.4
_AGENTS = (
    "Mozilla/5.0 (Windows NT 10.0) Demo/1.0",
    "Mozilla/5.0 (iPhone) Demo/1.0",
    "Mozilla/5.0 (Android) Demo/1.0",
)
_POSTS = [
    f"how-to-{verb}-your-{thing}" for verb in ("clean", "choose", "mend", "store") for thing in CATEGORIES
]


def _minutes_into(holds: pl.Series) -> NDArray[np.float64]:
    """Minutes since the event began, and infinity outside it."""
    inside, at = holds.fill_null(False).to_numpy(), np.arange(len(holds))
    return np.where(inside, at - np.maximum.accumulate(np.where(inside, 0, at)), np.inf)


def _rates(kind: Kind, number: int, times: pl.Series, context: pl.DataFrame) -> NDArray[np.float64]:
    """Sessions per minute."""
    rates = np.full(
        len(times), kind.per_week / 10_080 * (1 + 0.006 * number) * (number + 1 >= kind.first_week)
    )
    if not kind.human:
        return rates
    hour = times.dt.hour().to_numpy() + times.dt.minute().to_numpy() / 60
    daily = np.interp(hour, np.arange(24) + 0.5, _HOURS, period=24) / np.mean(_HOURS)
    rates *= daily * np.array(_WEEKDAYS)[times.dt.weekday().to_numpy() - 1]
    rates *= np.where(context["holiday"], 0.65, 1) * np.where(context["weather"] == "rainy", 1.25, 1)
    rates *= 1 - 0.006 * (context["temperature"].to_numpy() - 10)
    events = (
        (context["flash_sale"], 16),
        *(
            (context["product_release"] == what, height)
            for what, height in (("sneakers", 12), ("jackets", 4))
        ),
    )
    for holds, height in events:
        since = _minutes_into(holds)
        rates *= 1 + kind.rush * height * (1 - np.exp(-since / 6)) * (
            0.25 * np.isfinite(since) + np.exp(-since / 35)
        )
    return rates


def _walk(
    kind: Kind, starts: NDArray[np.float64], pace: NDArray[np.float64], rng: np.random.Generator
) -> pl.DataFrame:
    states = list(dict.fromkeys([*kind.moves, *(state for moves in kind.moves.values() for state in moves)]))
    chances = np.cumsum(
        [[kind.moves.get(source, {}).get(target, 0) for target in states] for source in states], axis=1
    )
    session, state, time = np.arange(len(starts)), np.full(len(starts), states.index(START)), starts
    steps = [(session[:0], state[:0], time[:0])]
    while len(session):
        state = (chances[state] <= rng.random(len(state))[:, None]).sum(axis=1)
        session, state, time = (values[state < len(states)] for values in (session, state, time))
        steps.append((session, state, time))
        time = (
            time
            + 1
            + np.minimum(rng.lognormal(np.log(kind.think_s) - 0.4, 0.9, len(time)), 900) * pace[session]
        )
    session, state, time = map(np.concatenate, zip(*steps, strict=True))
    return pl.DataFrame(
        {"second": time.astype(np.int64), "session": session, "request": pl.Series(states).gather(state)}
    )


def week_of_traffic(number: int, facets: Facets, seed: int = 0) -> pl.DataFrame:
    """The sessions that start in week `number`, counted from 0, as rows of `second, address, kind, request`."""
    rng, (start, end) = np.random.default_rng([seed, number]), week_bounds(FIRST_WEEK + number * WEEK, ZONE)
    times = moments(np.arange(start, end, MINUTE_MS), ZONE)
    context, parts = facets.at(times), []
    for index, kind in enumerate(KINDS):
        minute = np.repeat(np.arange(len(times)), rng.poisson(_rates(kind, number, times, context)))
        pace = np.where(context["flash_sale"].to_numpy()[minute] & kind.human, _SALE_PACE, 1)
        steps = _walk(kind, start / 1000 + 60 * (minute + rng.random(len(minute))), pace, rng)
        address = pl.format("2001:db8:{}:{}::{}", pl.lit(number), pl.lit(index), "session")
        parts.append(
            steps.select(
                "second", "request", address=address, kind=pl.lit(kind.name), agent=pl.col("session") % 3
            )
        )
    rows = pl.concat(parts)
    popular = 1 / np.arange(5, PRODUCTS + 5)
    values = {
        "{product}": pl.Series(range(1, PRODUCTS + 1)).cast(pl.String)[
            rng.choice(PRODUCTS, len(rows), p=popular / popular.sum())
        ],
        "{sort}": pl.Series(["new", "new", "new", "price", "price", "name", "rating"])[
            rng.integers(0, 7, len(rows))
        ],
        "{size}": pl.Series(["12", "12", "24", "48"])[rng.integers(0, 4, len(rows))],
        "{category}": pl.Series(CATEGORIES)[rng.integers(0, len(CATEGORIES), len(rows))],
        "{post}": pl.Series(_POSTS)[rng.integers(0, len(_POSTS), len(rows))],
    }
    request = pl.col("request")
    for name, drawn in values.items():
        around = request.str.splitn(name, 2)
        rows = rows.with_columns(
            pl.coalesce(around.struct[0] + pl.lit(drawn) + around.struct[1], request).alias("request")
        )
    return rows.filter(pl.col("second") < week_bounds(FIRST_WEEK + (WEEKS - 1) * WEEK, ZONE)[1] // 1000)


def _lines(rows: pl.DataFrame) -> bytes:
    """Combined-format lines, with the style sheet that comes with the home page."""
    styles = rows.filter(request="GET /").with_columns(request=pl.lit("GET /static/shop.css"))
    rows = pl.concat([rows, styles]).sort("second", maintain_order=True)
    stamp = moments(rows["second"] * 1000, ZONE).dt.strftime("%d/%b/%Y:%H:%M:%S %z")
    status = pl.col("request").replace_strict(
        {"POST /login": 303, "POST /basket": 303, "POST /checkout": 201}, default=200
    )
    agent = pl.Series(_AGENTS).gather(rows["agent"])
    text = io.BytesIO()
    line = pl.format(
        '{} - - [{}] "{} HTTP/1.1" {} 512 "-" "{}"',
        "address",
        pl.lit(stamp),
        "request",
        status,
        pl.lit(agent),
    )
    rows.select(line).write_csv(text, include_header=False, quote_style="never")
    return text.getvalue()


def write_logs(folder: Path, facets: Facets, weeks: int = WEEKS) -> None:
    """One gzipped file per week. Files that exist are left alone."""

    def write(number: int) -> None:
        path = folder / f"access-{FIRST_WEEK + timedelta(weeks=number)}.log.gz"
        if not path.exists():
            with replacing(path) as draft:
                draft.write_bytes(gzip.compress(_lines(week_of_traffic(number, facets)), 1, mtime=0))

    with progress("Generating logs", weeks) as advance, ThreadPoolExecutor(2) as pool:
        for _ in pool.map(write, range(weeks)):
            advance(1)
