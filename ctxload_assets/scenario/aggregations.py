"""Aggregations: which minutes of the timeframe a test plays."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated, ClassVar, Literal

import numpy as np
import polars as pl
from numpy.typing import NDArray
from pydantic import Field

from ctxload_assets.arrays import Floats, Rows, stretches
from ctxload_assets.documents import Lowered, Model, Number, Span
from ctxload_assets.errors import InputError
from ctxload_assets.scenario.registry import Registry
from ctxload_assets.times import Duration

_FLAT = 0.1


@dataclass(frozen=True)
class Load:
    """The deciding total for each selected minute, and that minute's number, which jumps between windows."""

    total: Floats
    minute: NDArray[np.int64]

    def windows(self) -> list[Rows]:
        return np.split(np.arange(len(self.minute)), np.flatnonzero(np.diff(self.minute) != 1) + 1)

    def smoothed(self, rows: Rows, window: Duration) -> Floats:
        """A centered moving average within one window, over fewer minutes at its ends."""
        minutes = int(window.total_seconds // 60) // 2 * 2 + 1
        means = pl.Series(self.total[rows]).rolling_mean(minutes, min_samples=1, center=True)
        return means.to_numpy().round(7)


@dataclass(frozen=True)
class Choice:
    """Either a `curve` that is played minute by minute, or `levels` that are each held at their rows' mean.

    With a `quantile`, a forecast is raised until that quantile covers the real one at the test's confidence.
    """

    curve: Rows | None = None
    levels: Sequence[Rows] = ()
    quantile: float | None = None

    @property
    def rows(self) -> Rows:
        return np.concatenate(self.levels) if self.curve is None else self.curve


class Aggregation(Model):
    by: Annotated[Literal["users", "requests"] | None, Lowered] = None
    words: ClassVar[str] = ""

    def choose(self, load: Load) -> Choice:
        raise NotImplementedError

    def describe(self) -> str:
        return self.words or repr(self)


AGGREGATIONS: Registry[Aggregation] = Registry("aggregation")


def _at(row: int | np.intp, quantile: float | None = None) -> Choice:
    return Choice(levels=[np.array([row])], quantile=quantile)


@AGGREGATIONS.register("as-is")
class AsIs(Aggregation):
    words = "the load as it comes"

    def choose(self, load: Load) -> Choice:
        return Choice(curve=np.arange(len(load.total)))


@AGGREGATIONS.register("maximum")
class Maximum(Aggregation):
    words = "the highest load"

    def choose(self, load: Load) -> Choice:
        return _at(load.total.argmax(), 1.0)


@AGGREGATIONS.register("minimum")
class Minimum(Aggregation):
    words = "the lowest load above zero"

    def choose(self, load: Load) -> Choice:
        return _at(np.where(load.total > 0, load.total, np.inf).argmin())


@AGGREGATIONS.register("average")
class Average(Aggregation):
    words = "the average load"

    def choose(self, load: Load) -> Choice:
        return Choice(levels=[np.arange(len(load.total))])


@AGGREGATIONS.register("percentile")
class Percentile(Aggregation):
    p: Number = Field(gt=0, le=100)

    @property
    def fraction(self) -> float:
        return self.p if self.p <= 1 else self.p / 100

    def choose(self, load: Load) -> Choice:
        rank = max(1, int(np.ceil(round(self.fraction * len(load.total), 9))))
        return _at(np.argsort(load.total, kind="stable")[rank - 1], self.fraction)

    def describe(self) -> str:
        return f"the load at percentile {100 * self.fraction:g}"


class _Smoothing(Aggregation):
    window: Span = Duration(seconds=31 * 60)

    def curves(self, load: Load) -> list[tuple[Rows, Floats]]:
        return [(rows, load.smoothed(rows, self.window)) for rows in load.windows() if len(rows) > 1]

    def rising(self, load: Load) -> list[tuple[Rows, Floats]]:
        rising = [(rows, smooth) for rows, smooth in self.curves(load) if np.diff(smooth).max() > 0]
        if not rising:
            hint = "Widen the timeframe with `!extended`, so that it holds the time before the rise."
            raise InputError("the load never rises in this timeframe, so it has no spike", hint=hint)
        return rising


def _first(marks: NDArray[np.bool_], start: int) -> int | None:
    found = np.flatnonzero(marks[start:])
    return start + int(found[0]) if len(found) else None


def _spike(rows: Rows, smooth: Floats, steepest: int) -> Choice:
    """From where the slope last was flat before the `steepest` rise, to where the fall after it is flat again."""
    slope = np.diff(smooth)
    flat = _FLAT * slope[steepest]
    calm_before = np.flatnonzero(slope[:steepest] < flat)
    start = int(calm_before[-1]) + 1 if len(calm_before) else 0
    top = _first(slope < flat, steepest) or len(slope)
    calm = np.append(slope > -flat, True)
    # A wobble on the top is no fall, so the load must be halfway down again, if it ever gets there.
    halfway = _first(smooth <= (smooth[start] + smooth[top]) / 2, top)
    steep = _first(~calm, top)
    faded = _first(smooth <= smooth[start] + _FLAT * (smooth[top] - smooth[start]), top)
    falling = (
        halfway
        if halfway and (steep is None or (faded and faded < steep))
        else max(halfway or 0, steep or 0) or None
    )
    end = top if falling is None else _first(calm, falling) or top
    return Choice(curve=rows[start : end + 1], quantile=1.0)


@AGGREGATIONS.register("sharpest-spike")
class SharpestSpike(_Smoothing):
    words = "the spike with the steepest rise"

    def choose(self, load: Load) -> Choice:
        rows, smooth = max(self.rising(load), key=lambda curve: np.diff(curve[1]).max())
        return _spike(rows, smooth, int(np.diff(smooth).argmax()))


@AGGREGATIONS.register("highest-spike")
class HighestSpike(_Smoothing):
    words = "the spike around the highest load"

    def choose(self, load: Load) -> Choice:
        rows, smooth = max(self.rising(load), key=lambda curve: curve[1].max())
        slope = np.diff(smooth)
        peak = int(np.where(slope > 0, smooth[1:], -np.inf).argmax()) + 1
        # The rise to the peak began no later than where the load was last halfway up.
        below = np.flatnonzero(smooth[:peak] <= (smooth[:peak].min() + smooth[peak]) / 2)[-1]
        falls = np.flatnonzero(slope[:below] <= 0)
        foot = int(falls[-1]) + 1 if len(falls) else 0
        spike = _spike(rows, smooth, foot + int(slope[foot:peak].argmax()))
        if spike.rows[-1] >= rows[peak]:
            return spike
        return Choice(curve=np.arange(spike.rows[0], rows[peak] + 1), quantile=1.0)


@AGGREGATIONS.register("sharp-increase")
class SharpIncrease(Aggregation):
    """Two neighboring steps of which one has at least twice the other's load (Hidiroglu 2019, 4.6.2).

    Without a `step`, the finest of a minute, ten minutes, an hour and a day that has such a pair is used.
    """

    step: Span | None = None
    words = "the highest jump to at least twice the load"
    direction: ClassVar[int] = 1

    def choose(self, load: Load) -> Choice:
        for size in [max(1, int(self.step.total_seconds // 60))] if self.step else [1, 10, 60, 1440]:
            pairs = []
            for rows in load.windows():
                steps = rows[: len(rows) // size * size].reshape(-1, size)
                means = load.total[steps].mean(axis=1)
                low, high = (means[:-1], means[1:])[:: self.direction]
                for at in np.flatnonzero((high >= 2 * low) & (high > 0)):
                    pairs.append((high[at], -low[at], steps[at : at + 2]))
            if pairs:
                return Choice(levels=list(max(pairs, key=lambda pair: pair[:2])[2]))
        change = "doubles" if self.direction > 0 else "halves"
        hint = "Widen the timeframe, or use `sharpest-spike`."
        raise InputError(f"the load never {change} from one step to the next in this timeframe", hint=hint)


@AGGREGATIONS.register("sharp-decrease")
class SharpDecrease(SharpIncrease):
    words = "the highest drop to at most half the load"
    direction = -1


@AGGREGATIONS.register("slow-increase")
class SlowIncrease(_Smoothing):
    words = "the longest steady rise"
    direction: ClassVar[int] = 1

    def choose(self, load: Load) -> Choice:
        runs = []
        for rows, smooth in self.curves(load):
            steady = self.direction * np.diff(smooth) > 0
            runs += [rows[start : end + 1] for start, end in stretches(steady)]
        if not runs:
            change = "rises" if self.direction > 0 else "falls"
            raise InputError(f"the load never {change} in this timeframe", hint="Widen the timeframe.")
        return Choice(curve=max(runs, key=len))


@AGGREGATIONS.register("slow-decrease")
class SlowDecrease(SlowIncrease):
    words = "the longest steady fall"
    direction = -1
