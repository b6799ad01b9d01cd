"""What the trees see of each step, and which past steps they learn from."""

import numpy as np
from numpy.typing import NDArray

from ctxload_assets.forecast.events import Event, Mask
from ctxload_assets.forecast.model.profile import SATURDAY, Calendar
from ctxload_assets.forecast.problem import DAY, Floats, Problem

Features = NDArray[np.float32]

HALF_LIFE_DAYS = 28
DAYS_AROUND = 4


def recency(problem: Problem) -> Floats:
    """Weights for the past steps. Old ones keep some, since they may hold the only example of an event."""
    days = np.arange(problem.past, 0, -1) * problem.step / DAY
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
    return np.column_stack([column.astype(np.float32) for column in columns])


def training_steps(weights: Floats, ordinary: Mask, most: int) -> tuple[NDArray[np.intp], Floats]:
    """About `most` steps, and weights that make up for the others. Old, ordinary steps go first."""
    worth = np.where(ordinary[: len(weights)], weights, 3.0 * (weights > 0))
    chance = (weights > 0) * 1.0
    if chance.sum() > most:
        chance = worth * most / worth.sum()
        for _ in range(5):
            chance = np.minimum(chance * most / chance.sum(), 1)
    steps = np.flatnonzero(np.random.default_rng(0).random(len(weights)) < chance)
    return steps, weights[steps] / chance[steps]
