"""A workload and behavior models in, a plan out."""

from collections.abc import Callable, Sequence
from functools import partial

import numpy as np
import polars as pl

from ctxload_assets.arrays import Floats, Ints
from ctxload_assets.errors import InputError
from ctxload_assets.groups.behavior import Behavior
from ctxload_assets.scenario.adjustments import Workload
from ctxload_assets.scenario.model import TestOptions
from ctxload_assets.tailor.arrivals import Starts, arrival_rates, close_enough, schedule
from ctxload_assets.tailor.plan import (
    SAFE_METHODS,
    GroupPlan,
    Plan,
    Recipe,
    Requests,
    sendable,
)
from ctxload_assets.tailor.sampler import Pool, balanced, sample

MAX_REQUESTS = 2_000_000_000
MAX_SESSIONS = 100_000_000
_CANDIDATES, _POOL_SESSIONS, _POOL_STEPS = 12_000, 4001, 50_000
_JITTER, _MOST_JITTER, _ORDERS = 4099, 60_000, 7
_LONGEST_DEFAULT_WARM_UP_S = 300
_USUAL_SHARE = 0.02
# What a server may fairly say about a value that was made up in place of a private one.
_UNKNOWN_VALUE = [400, 401, 403, 404, 410, 422]


def make_plan(
    name: str, workload: Workload, behavior: Behavior, endpoints: Sequence[str], test: TestOptions, seed: int
) -> Plan:
    requests, sessions = workload.seconds @ workload.requests, workload.seconds @ workload.arrivals
    if requests.sum() > MAX_REQUESTS or sessions.sum() > MAX_SESSIONS:
        limits = f"{MAX_REQUESTS:,} requests or {MAX_SESSIONS:,} sessions"
        raise InputError(f"the test would pass the limit of {limits}", hint="Shorten it, or lower its load.")
    groups, pools = list(workload.names.items()), {}
    for column in np.flatnonzero(requests).tolist():
        # Each group has its own stream, so changing one group's load leaves the others' sessions alone.
        rng = np.random.default_rng([seed, groups[column][0] + 1])
        candidates = sample(behavior, groups[column][0], _CANDIDATES, 3 * _POOL_STEPS, rng)
        needed = int(np.ceil(requests[column] / candidates.lengths.mean() + workload.users[:, column].max()))
        size = min(max(needed, 50), _POOL_SESSIONS, max(1, int(_POOL_STEPS / candidates.lengths.mean())))
        pools[column] = balanced(candidates, size, rng)

    warm_up = test.warm_up.total_seconds if test.warm_up else _default_warm_up(pools, workload)
    lead_in = np.append(np.arange(-warm_up, 0, 60), 0.0)
    edges = np.append(lead_in, np.cumsum(workload.seconds)).round(3)
    jitter = _jitter(float((workload.arrivals * workload.seconds[:, None]).max()), seed)
    table, index = _requests(behavior["urls"], np.concatenate([pool.url for pool in pools.values()]))

    def from_start(values: Floats) -> Floats:
        return np.append(np.full(len(lead_in) - 1, values[0]), values)

    plans = []
    for column, pool in pools.items():
        (group, group_name), phase = groups[column], 997 * (groups[column][0] + 1) % _JITTER
        rates = from_start(arrival_rates(workload.requests[:, column], pool))
        pool, starts = _best_order(
            pool,
            partial(schedule, edges, rates, requests[column], jitter=jitter, phase=phase),
            requests[column],
        )
        users = from_start(workload.users[:, column])
        if test.model == "closed":
            users = np.maximum(
                np.ceil(np.maximum(users, rates * pool.durations_ms.mean() / 1000).round(6)), 1
            )
        plans.append(
            GroupPlan(
                id=group,
                name=group_name,
                users=users.round(3).tolist(),
                sessions=starts.sessions.tolist(),
                phase=phase,
                opens=[0] * len(pool.url),
                running=starts.running,
                lengths=pool.lengths.tolist(),
                request=index[pool.url].tolist(),
                think_ms=pool.think_ms.tolist(),
                response_ms=pool.response_ms.tolist(),
            )
        )
    return Plan(
        name=name,
        seed=seed,
        timezone=str(workload.time.dtype.time_zone),  # type: ignore[attr-defined]
        model=test.model,
        edges_s=edges.tolist(),
        end_s=edges[-1],
        clock=_clock(workload),
        gates=list(test.gates),
        break_if=list(test.break_if),
        collect=list(test.collect),
        endpoints=list(endpoints),
        start=[],
        skipped=[],
        targets={},
        values={},
        recipes=[Recipe()],
        jitter=jitter.tolist(),
        requests=table,
        groups=plans,
    )


def _jitter(sessions_per_step: float, seed: int) -> Floats:
    """Enough random fractions that a group's sessions in one step do not start in the same instants."""
    count = int(np.clip(1.5 * sessions_per_step, _JITTER, _MOST_JITTER)) | 1
    digits = 4 if count == _JITTER else 6
    return np.random.default_rng(seed).integers(0, 10**digits, count) / float(10**digits)


def _best_order(pool: Pool, schedule_of: Callable[[Pool], Starts], wanted: float) -> tuple[Pool, Starts]:
    """Where one session is a large part of the load, whether it falls inside the test decides the total."""
    tried: list[tuple[Pool, Starts]] = []
    while len(tried) < _ORDERS and not (tried and close_enough(tried[-1][1], wanted)):
        count = len(pool.lengths)
        turned = pool.take(np.roll(np.arange(count), len(tried) * count // _ORDERS))
        tried.append((turned, schedule_of(turned)))
    return min(tried, key=lambda pair: pair[1].miss)


def _default_warm_up(pools: dict[int, Pool], workload: Workload) -> float:
    """The mean session's duration, but never long beside the test itself."""
    durations = [pool.durations_ms.mean() / 1000 for pool in pools.values()]
    arrivals = [workload.requests[:, column].sum() / pool.lengths.mean() for column, pool in pools.items()]
    longest = min(_LONGEST_DEFAULT_WARM_UP_S, workload.seconds.sum() / 3)
    return float(np.ceil(min(np.average(durations, weights=arrivals), longest)))


def _clock(workload: Workload) -> list[tuple[float, int]]:
    ms, offsets = workload.time.dt.epoch("ms").to_numpy(), np.cumsum(workload.seconds) - workload.seconds
    jumps = np.append(True, np.abs(np.diff(ms - offsets * 1000)) > 10)
    return list(zip(offsets[jumps].tolist(), ms[jumps].tolist(), strict=True))


def _requests(urls: pl.DataFrame, used: Ints) -> tuple[Requests, Ints]:
    """The distinct requests among these rows of `urls`, and each row's place among them."""
    key, count, status = ("method", "host", "url", "endpoint"), pl.col("count"), pl.col("status")
    rows = urls.with_row_index().with_columns(
        used=pl.col("index").is_in(pl.Series(np.unique(used)).implode())
    )
    rows = rows.join(rows.filter("used"), key, "semi", nulls_equal=True)
    usual = status.is_between(400, 499) & (
        count.sum().over(*key, "status") >= _USUAL_SHARE * count.sum().over(key)
    )
    table = (
        rows.with_columns(usual=pl.when(usual).then(status))
        .group_by(key)
        .agg("index", pl.col("usual").drop_nulls().unique().sort(), pl.col("made_up").any())
        .sort(key)
    )
    index = np.zeros(len(urls), dtype=np.int64)
    index[table["index"].explode().to_numpy()] = np.repeat(np.arange(len(table)), table["index"].list.len())
    sent = table["method"].is_in(SAFE_METHODS) & table["host"].is_null()
    return Requests(
        method=table["method"].to_list(),
        url=[sendable(url) for url in table["url"]],
        template=[None] * len(table),
        recipe=[0] * len(table),
        endpoint=table["endpoint"].to_list(),
        host=table["host"].to_list(),
        usual=[
            _UNKNOWN_VALUE if made_up else usual for usual, made_up in table["usual", "made_up"].iter_rows()
        ],
        sent=sent.to_list(),
    ), index
