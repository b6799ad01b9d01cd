"""A forecast at the times that were asked for, with its uncertainty."""

from contextlib import suppress
from functools import cached_property

import numpy as np
import polars as pl
from numpy.typing import NDArray

from ctxload_assets.arrays import Floats
from ctxload_assets.errors import InputError
from ctxload_assets.forecast.counts import Counts
from ctxload_assets.forecast.folds import choose_folds, foreseeable
from ctxload_assets.forecast.forecasters import Method
from ctxload_assets.forecast.measures import predict_in_fixed_mix, predict_measures, predict_totals
from ctxload_assets.forecast.normals import with_normals
from ctxload_assets.forecast.notes import notes_on
from ctxload_assets.forecast.steps import FacetsAt, Load, event_edges, wall_clock
from ctxload_assets.forecast.uncertainty import Misses, weekly_variance
from ctxload_assets.times import DAY_MS

LONGEST_YEARS = 10
# An event just after the last wanted time still casts its build-up before it.
LOOK_AHEAD = 5 * DAY_MS


class Prediction:
    """`expected` has the history's measures, with a row per wanted time.

    The backtests behind `band` and `uplift` run when one of them is first called.
    """

    def __init__(
        self, history: Counts, facets_at: FacetsAt, wanted: pl.Series, method: Method, *, total_only: bool
    ) -> None:
        self._history, self._method = history.recent(), method
        self._grid, self._wall = self._history.grid(method), wall_clock(wanted)
        now = int(history.wall[-1])
        self._ahead = self._wall - now
        if self._ahead.max(initial=0) > LONGEST_YEARS * 366 * DAY_MS:
            raise InputError(
                f"{wanted[-1]:%Y-%m-%d} is over {LONGEST_YEARS} years after the history's end",
                hint=f"The history ends on {history.time[-1]:%Y-%m-%d}; choose a time closer to that.",
            )
        until = int(self._wall.max(initial=now)) + LOOK_AHEAD
        problem, self._followers = self._history.pose(self._grid, facets_at, until)
        self._wanted = np.zeros(problem.past + problem.horizon, dtype=np.bool_)
        self._wanted[self._grid.index(self._wall)] = True
        self.notes = tuple(notes_on(method, problem, np.flatnonzero(self._wanted)))
        self._problem = with_normals(problem)
        self._edges = event_edges(problem.facets if method.uses_facets else pl.DataFrame(), len(self._wanted))
        predict = predict_in_fixed_mix if total_only else predict_measures
        self.expected: tuple[Load, ...] = tuple(
            self._grid.spread(steps, problem.past, self._wall, self._edges)
            for steps in predict(method, self._problem, self._followers)
        )

    def band(self, measure: int) -> tuple[Floats, Floats]:
        return self._misses[measure].band(self._totals[measure], self._ahead)

    def uplift(self, rows: NDArray[np.intp], measure: int, quantile: float, confidence: float) -> float:
        expected, wall, ahead = self._totals[measure][rows], self._wall[rows], self._ahead[rows]
        return self._misses[measure].uplift(expected, wall, ahead, quantile, confidence)

    @cached_property
    def _totals(self) -> list[Floats]:
        return [measure.sum(axis=1, dtype=np.float64) for measure in self.expected]

    @cached_property
    def _misses(self) -> list[Misses]:
        history, problem = self._history, self._problem
        real = np.array([measure.sum(axis=1, dtype=np.float64) for measure in history.measures])
        expected = np.full_like(real, np.nan)
        folds, step_of = choose_folds(problem, self._wanted), self._grid.index(history.wall)
        for fold in folds:
            rows = np.isin(step_of, np.array(fold)[foreseeable(problem, fold)])
            followers = [follower[: fold.start] for follower in self._followers]
            # A forecaster that took the whole history may still refuse a part of it.
            with suppress(InputError):
                totals = predict_totals(self._method, problem.as_of(fold.start, len(fold)), followers)
                expected[:, rows] = self._grid.spread(
                    np.hstack(totals), fold.start, history.wall[rows], self._edges
                ).T

        tested = ~np.isnan(real[0] + expected[0])
        days, reach = tested.sum() * history.row / DAY_MS, len(folds[0]) * problem.step if folds else 0
        if not tested.any():
            # All that is known then is how the rows vary around their mean.
            real, tested = np.nan_to_num(real), ~np.isnan(real[0]) | np.isnan(real[0]).all()
            expected[:] = real[:, tested].mean(axis=1, keepdims=True)
        drift = weekly_variance(problem)
        return [
            Misses(history.wall[tested], seen[tested], forecast[tested], days, reach, drift)
            for seen, forecast in zip(real, expected, strict=True)
        ]
