"""The one session sampler: seeded walks through a group's behavior model, all sessions at once."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import polars as pl
from numpy.typing import NDArray

from ctxload_assets.arrays import Ints, ranges
from ctxload_assets.groups.behavior import Behavior, position_of, stages
from ctxload_assets.groups.features import OUTSIDE, STATES
from ctxload_assets.sessions.sessions import PIECE_MS

MAX_SESSION_STEPS = 20_000
# A state seen n times is followed with chance n / (n + this), and a coarser one otherwise.
_PRIOR = 0.25


@dataclass(frozen=True)
class Pool:
    """Sessions end to end. Per step: its row in the behavior's `urls`, the wait before it, and its response time."""

    lengths: Ints
    url: Ints
    think_ms: Ints
    response_ms: Ints

    @cached_property
    def firsts(self) -> Ints:
        firsts: Ints = np.cumsum(self.lengths) - self.lengths
        return firsts

    @cached_property
    def offsets_ms(self) -> Ints:
        """When each step is sent, counted from its session's start."""
        sent = np.cumsum(self.think_ms + self.response_ms) - self.response_ms
        offsets: Ints = sent - np.repeat(sent[self.firsts], self.lengths)
        return offsets

    @property
    def durations_ms(self) -> Ints:
        return (self.offsets_ms + self.response_ms)[self.firsts + self.lengths - 1]

    def take(self, sessions: Ints) -> "Pool":
        steps = ranges(self.firsts[sessions], self.lengths[sessions])
        return Pool(self.lengths[sessions], self.url[steps], self.think_ms[steps], self.response_ms[steps])


class _Urn:
    """Draws a row for each key, by the rows' counts."""

    def __init__(self, keys: Ints, counts: NDArray[np.float64]) -> None:
        self._order = np.argsort(keys, kind="stable")
        self._keys, self._sums = keys[self._order], np.append(0, np.cumsum(counts[self._order]))

    def draw(self, keys: Ints, rng: np.random.Generator) -> tuple[Ints, NDArray[np.float64]]:
        """The rows, and how often each key was seen. A key never seen gets an arbitrary row."""
        low, high = np.searchsorted(self._keys, keys), np.searchsorted(self._keys, keys, side="right")
        seen = self._sums[high] - self._sums[low]
        drawn = np.searchsorted(self._sums, self._sums[low] + seen * rng.random(len(keys)), side="right") - 1
        return self._order[np.clip(drawn, np.minimum(low, high - 1), high - 1)], seen


def _with_backoff(urns: Sequence[_Urn], keys: Sequence[Ints], rng: np.random.Generator) -> Ints:
    """Draw from the first, finest urn, except where its counts are thin. Never leaves a seen key for none."""
    rows, seen = urns[0].draw(keys[0], rng)
    thin = np.flatnonzero(rng.random(len(rows)) * (seen + _PRIOR) >= seen)
    if len(urns) > 1 and len(thin):
        rows[thin] = _with_backoff(urns[1:], [key[thin] for key in keys[1:]], rng)
    return rows


def _columns(table: pl.DataFrame, *names: str) -> list[Ints]:
    return [table[name].to_numpy().astype(np.int64) for name in names]


def sample(behavior: Behavior, group: int, count: int, max_steps: int, rng: np.random.Generator) -> Pool:
    """Up to `count` sessions, fewer if they would pass `max_steps`. A group never seen behaves as all do."""
    tables = {name: table.with_row_index() for name, table in behavior.items()}
    if group in tables["urls"]["group"]:
        tables = {name: table.filter(group=group) for name, table in tables.items()}
    moves, thinks, urls = tables["transitions"], tables["think_times"], tables["urls"]
    mean_length = float(urls["count"].sum()) / float(moves.filter(source=OUTSIDE)["count"].sum())
    session, source, endpoint = _walk(moves, max(1, min(count, int(max_steps / mean_length))), rng)

    think_ms = np.zeros(len(session), dtype=np.int64)
    later = source != OUTSIDE
    if later.any():
        seen = _think_keys(*_columns(thinks, "stage", "source", "destination"))
        wanted = _think_keys(
            stages(np.bincount(session))[later].astype(np.int64), source[later], endpoint[later]
        )
        counts = thinks["count"].to_numpy()
        rows = _with_backoff([_Urn(keys, counts) for keys in seen], wanted, rng)
        think_ms[later] = (thinks["total_ms"].to_numpy() / counts)[rows].round()
    rows = _Urn(urls["endpoint"].to_numpy(), urls["count"].to_numpy()).draw(endpoint, rng)[0]
    response_ms = (urls["total_ms"] / urls["count"]).to_numpy()[rows].round().astype(np.int64)
    pool = Pool(np.bincount(session), _columns(urls, "index")[0][rows], think_ms, response_ms)
    # No learned session is longer, since endless ones are cut into pieces.
    kept = pool.offsets_ms <= 2 * PIECE_MS
    return Pool(np.bincount(session[kept]), pool.url[kept], think_ms[kept], response_ms[kept])


def _think_keys(stage: Ints, source: Ints, destination: Ints) -> list[Ints]:
    move = source * STATES + destination
    return [stage * STATES**2 + move, move, source]


def _walk(moves: pl.DataFrame, count: int, rng: np.random.Generator) -> tuple[Ints, Ints, Ints]:
    """Each step's session, source and endpoint, by session."""
    position, source, destination = _columns(moves, "position", "source", "destination")
    counts = moves["count"].to_numpy()
    urns = [_Urn(position * STATES + source, counts), _Urn(source, counts)]
    active, state, steps = np.arange(count), np.full(count, OUTSIDE), []
    for at in position_of(np.arange(MAX_SESSION_STEPS)).tolist():
        following = destination[_with_backoff(urns, [at * STATES + state, state], rng)]
        goes_on = following != OUTSIDE
        steps.append(np.stack([active, state, following])[:, goes_on])
        active, state = active[goes_on], following[goes_on]
        if not len(active):
            break
    walked = np.concatenate(steps, axis=1)
    session, before, endpoint = walked[:, np.argsort(walked[0], kind="stable")]
    return session, before, endpoint


def balanced(pool: Pool, size: int, rng: np.random.Generator) -> Pool:
    """`size` sessions evenly spaced by length, in an order in which any stretch has short and long ones alike."""
    by_length = np.lexsort((pool.durations_ms, pool.lengths))
    size = min(size, len(by_length))
    spaced = by_length[((np.arange(size) + 0.5) * len(by_length) / size).astype(np.int64)]
    golden = (rng.random() + np.arange(size) * (np.sqrt(5) - 1) / 2) % 1
    return pool.take(spaced[np.argsort(np.argsort(golden))])
