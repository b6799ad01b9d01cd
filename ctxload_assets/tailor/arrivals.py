"""When a group's sessions start, so that the server gets the workload's requests."""

from dataclasses import dataclass

import numpy as np

from ctxload_assets.arrays import Floats, Ints
from ctxload_assets.tailor.sampler import Pool
from ctxload_assets.times import MINUTE_MS

_DECONVOLUTION_ROUNDS = 20
_CALIBRATION_ROUNDS = 8
_CLOSE_ENOUGH = 0.002


@dataclass(frozen=True)
class Starts:
    """Sessions per step, and the sessions already running as `GroupPlan.running` has them."""

    sessions: Ints
    running: list[tuple[float, int, int, float]]
    # How many requests too many or too few the measured time holds.
    miss: float


def start_times(edges: Floats, sessions: Ints, jitter: Floats, phase: int) -> Floats:
    step = np.repeat(np.arange(len(sessions)), sessions)
    times: Floats = edges[step] + np.diff(edges)[step] * jitter[(np.arange(len(step)) + phase) % len(jitter)]
    return times


def steps_before(pool: Pool, session: Ints, seconds: Floats) -> Ints:
    """How many requests each of these pool sessions sends in its first `seconds`."""
    stride = int(pool.offsets_ms.max()) + 2
    keys = np.repeat(np.arange(len(pool.lengths)), pool.lengths) * stride + pool.offsets_ms
    ms = np.ceil(seconds * 1000).clip(0, stride - 1).astype(np.int64)
    steps: Ints = np.searchsorted(keys, session * stride + ms) - pool.firsts[session]
    return steps


def _convolve(values: Floats, kernel: Floats) -> Floats:
    size = 1 << (len(values) + len(kernel)).bit_length()
    product: Floats = np.fft.irfft(np.fft.rfft(values, size) * np.fft.rfft(kernel, size), size)[: len(values)]
    return np.maximum(product, 0)


def arrival_rates(requests: Floats, pool: Pool) -> Floats:
    """Arrivals per second for each minute, given requests per second.

    A session's requests trail its start, so this is a deconvolution (Richardson 1972, Lucy 1974),
    which keeps the total and never goes below zero. The load before the first minute is taken to be as in it.
    """
    rates: Floats = requests / pool.lengths.mean()
    if np.ptp(requests) == 0:
        return rates
    late, part = np.divmod(pool.offsets_ms / MINUTE_MS, 1)
    minute = late.astype(np.int64)
    kernel = np.bincount(np.append(minute, minute + 1), np.append(1 - part, part)) / len(minute)
    wanted = np.append(np.full(len(kernel), rates[: _first_minutes(kernel)].mean()), rates)
    wanted = np.append(np.full(len(kernel), wanted[0]), wanted)
    reach = _convolve(np.ones(len(wanted)), kernel)[::-1]
    estimate = np.full(len(wanted), rates.mean())
    for _ in range(_DECONVOLUTION_ROUNDS):
        ratio = wanted / np.maximum(_convolve(estimate, kernel), 1e-9 * rates.mean())
        estimate = estimate * _convolve(ratio[::-1], kernel)[::-1] / reach
    return estimate[-len(rates) :]


def _first_minutes(kernel: Floats) -> int:
    """About one session's length, over which the first minute's chance evens out."""
    return max(1, round(float(kernel @ np.arange(len(kernel)))))


def close_enough(starts: Starts, wanted: float) -> bool:
    return starts.miss <= max(1, _CLOSE_ENOUGH * wanted)


def schedule(edges: Floats, rates: Floats, wanted: float, pool: Pool, jitter: Floats, phase: int) -> Starts:
    """Whole sessions for each step, scaled until the measured time holds `wanted` requests."""
    best: Starts | None = None
    scale, low, high = 1.0, 0.0, np.inf
    for _ in range(_CALIBRATION_ROUNDS):
        due = np.floor(np.cumsum(rates * scale * np.diff(edges)) + jitter[phase % len(jitter)]).astype(
            np.int64
        )
        sessions = np.diff(due, prepend=0)
        starts = start_times(edges, sessions, jitter, phase)
        running, earlier, earlier_starts = _already_running(edges[0], rates[0] * scale, pool, jitter, phase)
        played = np.append(np.arange(len(starts)) % len(pool.lengths), earlier)
        starts = np.append(starts, earlier_starts)
        delivered = (
            steps_before(pool, played, edges[-1] - starts) - steps_before(pool, played, -starts)
        ).sum()
        if best is None or abs(delivered - wanted) < best.miss:
            best = Starts(sessions, running, abs(delivered - wanted))
        if close_enough(best, wanted):
            break
        low, high = (scale, high) if delivered < wanted else (low, scale)
        scale *= np.clip(wanted / max(delivered, 1), 0.5, 2)
        scale = scale if low < scale < high else (low + min(high, 3 * low)) / 2
    assert best is not None
    return best


def _already_running(
    first_edge: float, rate: float, pool: Pool, jitter: Floats, phase: int
) -> tuple[list[tuple[float, int, int, float]], Ints, Floats]:
    """Sessions that would have begun before the warm-up, with their pool sessions and starts.

    They join it midway, one after another, so concurrency is at its level when measuring starts,
    however long sessions last.
    """
    # A session is running at a given moment with a chance in proportion to its duration.
    covered = np.cumsum(pool.durations_ms / 1000)
    count = int(rate * covered[-1] / len(covered) + jitter[phase % len(jitter)])
    number = np.arange(count)
    session = np.searchsorted(
        covered, (number + jitter[(phase + 1) % len(jitter)]) / max(count, 1) * covered[-1]
    )
    starts = first_edge - pool.durations_ms[session] / 1000 * jitter[(2 * number + phase + 2) % len(jitter)]
    joins = first_edge * jitter[(2 * number + phase + 3) % len(jitter)]
    step = steps_before(pool, session, joins - starts)
    left = step < pool.lengths[session]
    session, starts, step, joins = session[left], starts[left], step[left], joins[left].round(3)
    sent = (starts + pool.offsets_ms[pool.firsts[session] + step] / 1000).round(3)
    return (
        sorted(zip(*(column.tolist() for column in (joins, session, step, sent)), strict=True)),
        session,
        starts,
    )
