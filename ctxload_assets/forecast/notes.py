"""What a user should know about the grounds of a forecast."""

from collections.abc import Iterator

import numpy as np
import polars as pl
from numpy.typing import NDArray

from ctxload_assets.forecast.forecasters import Method
from ctxload_assets.forecast.measures import able
from ctxload_assets.forecast.problem import Problem
from ctxload_assets.times import DAY_MS

ENOUGH_DAYS = 14
MOST_NAMED = 3


def notes_on(method: Method, problem: Problem, wanted: NDArray[np.intp]) -> Iterator[str]:
    """`wanted` are the future steps that were asked for; the problem's unknown facets are still null."""
    known = np.flatnonzero(~np.isnan(problem.total))
    if not np.nan_to_num(problem.load).any():
        yield "The history holds no load, so the forecast is zero."
        return
    if able(method, problem) is not method:
        yield "The history is too short for this forecaster, so its load is repeated."
    elif len(known) * problem.step < ENOUGH_DAYS * DAY_MS:
        yield f"The history is shorter than {ENOUGH_DAYS} days, so the weekly pattern is a guess."
    if able(method, problem).uses_facets:
        for facet in problem.facets:
            yield from _facet_notes(facet.name, facet.gather(known).drop_nulls(), facet.gather(wanted))
    elif problem.facets.width:
        yield "This forecaster ignores facets."


def _facet_notes(name: str, seen: pl.Series, coming: pl.Series) -> Iterator[str]:
    if not coming.dtype.is_numeric():
        new = sorted(set(coming.drop_nulls().unique()) - set(seen.unique()))
        if new:
            values = ", ".join(str(value).lower() for value in new[:MOST_NAMED])
            if len(new) > MOST_NAMED:
                values += ", ..."
            effect = (
                "is ignored"
                if seen.is_empty() or coming.dtype == pl.Boolean
                else "acts like its other values"
            )
            yield f"Facet {name!r} was never {values} in the history, so that {effect}."
        return
    if seen.is_empty():
        yield f"Facet {name!r} has no values in the history, so it is ignored."
        return
    if unknown := coming.null_count():
        share = max(unknown / len(coming), 0.01)
        yield f"Facet {name!r} is unknown for {share:.0%} of the forecast; its seasonal normal is used there."
    low, high = seen.to_numpy().min(), seen.to_numpy().max()
    if not coming.drop_nulls().is_between(low, high).all():
        yield f"Facet {name!r} leaves its past range of {low:g} to {high:g}; the nearest seen value is used."
