"""Which stretches of the past a forecaster is tried on, to learn how far off it tends to be."""

from itertools import islice

import numpy as np

from ctxload_assets.arrays import Mask
from ctxload_assets.forecast.events import events_of
from ctxload_assets.forecast.problem import Problem
from ctxload_assets.times import DAY_MS, WEEK_MS

MOST_FOLDS = 5
LEAST_RECENT_FOLDS = 3
FOLDS_PER_EVENT = 2


def choose_folds(problem: Problem, wanted: Mask) -> list[range]:
    """The latest stretches as long as the horizon, and earlier ones with the events that are `wanted`.

    `wanted` marks the steps asked for. A stretch has two to seven days, unless the history is short.
    """
    day, known = problem.steps(DAY_MS), ~np.isnan(problem.total)
    ahead = int(np.flatnonzero(wanted).max(initial=0)) + 1 - problem.past
    days = min(max(-(-ahead // day), 2), 7, problem.past // day // 3)
    if not days:
        return []
    earliest = int(np.searchsorted(np.cumsum(known), min(problem.steps(WEEK_MS), known.sum() // 2)))
    origins = range(problem.past - days * day, earliest, -days * day)
    folds = [range(origin, origin + days * day) for origin in origins if known[origin:][: days * day].any()]
    with_events: list[range] = []
    for event in events_of(problem):
        if event.exceptional and (event.on & wanted).any():
            seen = event.on[: problem.past] & known
            holding = (fold for fold in folds if seen[fold].any() and seen[: fold.start].any())
            with_events += islice(holding, FOLDS_PER_EVENT)
    by_worth = [*folds[:LEAST_RECENT_FOLDS], *with_events, *folds[: 4 if days > 3 else MOST_FOLDS]]
    return list(dict.fromkeys(by_worth))[:MOST_FOLDS]


def foreseeable(problem: Problem, fold: range) -> Mask:
    """The fold's steps less those of events met for the first time, whose misses will not come again."""
    fair = np.ones(len(fold), dtype=np.bool_)
    for event in events_of(problem):
        if event.exceptional and not event.is_lasting and not event.on[: fold.start].any():
            fair &= ~event.felt[fold]
    return fair
