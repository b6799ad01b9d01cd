"""What the trees see of each step, and how they learn from the past ones."""

import numpy as np
from numpy.typing import NDArray
from sklearn.ensemble import ExtraTreesRegressor

from ctxload_assets.arrays import Floats
from ctxload_assets.forecast.events import Event, ordinary
from ctxload_assets.forecast.model.profile import SATURDAY, Calendar
from ctxload_assets.forecast.problem import Problem
from ctxload_assets.times import DAY_MS

Features = NDArray[np.float32]

HALF_LIFE_DAYS = 28
DAYS_AROUND = 4
MOST_VALUES = 250
LEAF_STEPS = 10


def recency(problem: Problem) -> Floats:
    """Weights for the past steps. Old ones keep some, since they may hold the only example of an event."""
    days = np.arange(problem.past, 0, -1) * problem.step / DAY_MS
    weights: Floats = (0.1 + 0.5 ** (days / HALF_LIFE_DAYS)) * ~np.isnan(problem.total)
    return weights


def calendar_features(calendar: Calendar, off: Floats) -> list[Floats]:
    """The evening before a day off and the night after one are unlike others, whatever the weekday."""
    hour = calendar.slot * calendar.step_hours
    free = np.maximum(off, calendar.weekend)
    tomorrow = ((calendar.weekday + 1) % 7 >= SATURDAY).astype(np.float64)
    yesterday = ((calendar.weekday - 1) % 7 >= SATURDAY).astype(np.float64)
    day = calendar.slots
    tomorrow[:-day] = np.maximum(tomorrow[:-day], off[day:])
    yesterday[day:] = np.maximum(yesterday[day:], off[:-day])
    return [
        hour,
        (hour + 12) % 24,
        calendar.weekday * 1.0,
        free,
        tomorrow * (hour > 12),
        yesterday * (hour < 6),
    ]


def event_features(events: list[Event]) -> list[Floats]:
    """Each event's flag and clocks. The clocks stop a short way off, or they would name single days."""
    columns: list[Floats] = []
    for event in events:
        columns.append(event.on.astype(np.float64))
        gaps = (event.since_end, event.until_start)
        if event.is_brief:
            reach = float(np.clip(3 * event.hours, 2, 12))
            columns += [np.minimum(event.since_start, reach + event.hours)]
            columns += [np.minimum(gap, reach) for gap in gaps]
        elif not event.is_lasting:
            columns += [np.minimum(np.ceil(gap / 24), DAYS_AROUND + 1) for gap in gaps]
    return columns


def stack(columns: list[Floats]) -> Features:
    return np.column_stack([_coarse(column).astype(np.float32) for column in columns])


def _coarse(column: Floats) -> Floats:
    """At most `MOST_VALUES` different values, which spares the boosting its slow weighted binning."""
    values = np.unique(column)
    if len(values) <= MOST_VALUES:
        return column
    kept = values[np.linspace(0, len(values) - 1, MOST_VALUES).round().astype(np.intp)]
    return kept[np.searchsorted(kept, column)]


def grow_forest(
    seen: Features, target: Floats, weights: Floats, *, trees: int, leaf: int, seed: int
) -> ExtraTreesRegressor:
    forest = ExtraTreesRegressor(trees, min_samples_leaf=leaf, max_features=0.6, random_state=seed, n_jobs=-1)
    # Threads would add up the trees' answers in any order, and so change the last digits.
    return forest.fit(seen, target, weights).set_params(n_jobs=1)


def training_steps(weights: Floats, events: list[Event], most: int) -> tuple[NDArray[np.intp], Floats]:
    """About `most` steps, and weights that make up for the others. Old, ordinary steps go first."""
    usable, past = weights > 0, len(weights)
    chance = usable * 1.0
    if chance.sum() > most:
        chance = np.where(ordinary(events, past), weights / weights.max(), 3 * chance)
        for _ in range(6):
            chance = np.minimum(chance * most / chance.sum(), 1)
    copies = (np.random.default_rng(0).random(past) < chance).astype(np.intp)
    # The steps of a very rare event are repeated, or they could not fill a leaf of their own.
    for event in events:
        if event.exceptional and (on := event.on[:past] & usable).any():
            copies[on] *= -(-LEAF_STEPS // max(copies[on].sum(), 1))
    steps = np.repeat(np.arange(past), copies)
    return steps, weights[steps] / (chance * copies)[steps]
