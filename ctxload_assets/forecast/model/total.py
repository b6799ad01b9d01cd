"""The forecast of the total load: level, profile and effects, each fitted with the others taken out."""

from dataclasses import dataclass

import numpy as np
from sklearn.ensemble import HistGradientBoostingRegressor

from ctxload_assets.arrays import Floats, Mask
from ctxload_assets.forecast.events import LASTING_HOURS, Event, events_of, numbers_of, ordinary
from ctxload_assets.forecast.model import features
from ctxload_assets.forecast.model.level import Level, fit_level
from ctxload_assets.forecast.model.profile import Calendar, days_off, fit_profile
from ctxload_assets.forecast.problem import Problem
from ctxload_assets.times import DAY_MS, HOUR_MS

MOST_TRAINING_STEPS = 9000
EVENT_WEIGHT_IN_LEVEL = 0.05
EVENT_WEIGHT_IN_PROFILE = 1e-6
SPIKE_SPREADS = 2.0
LATEST_DAYS = (2, 4)


@dataclass(frozen=True)
class TotalFit:
    """`explained` is the past as the slow level, the time and the facets account for it."""

    explained: Floats
    future: Floats


def fit_total(problem: Problem, seed: int = 0) -> TotalFit:
    load, past = np.nan_to_num(problem.total), problem.past
    if not load.any():
        return TotalFit(load, np.zeros(problem.horizon))
    calendar, events, numbers = Calendar.of(problem), events_of(problem), numbers_of(problem)
    known, calm = ~np.isnan(problem.total), ordinary(events, past + problem.horizon)
    recent = features.recency(problem)
    causes = _causes(problem, events, numbers)

    def level_of(values: Floats, shape: Floats) -> Level:
        return fit_level(
            problem, values, shape, known * np.where(calm[:past], 1, EVENT_WEIGHT_IN_LEVEL), causes
        )

    def without_spikes(scale: Floats, shape: Floats) -> Floats:
        return _trim(load / scale[:past], shape[:past], known & calm[:past])

    calm_weights = recent * np.where(calm[:past], 1, EVENT_WEIGHT_IN_PROFILE)
    level = level_of(load, np.ones(past))
    profile = fit_profile(calendar, load / level.slow[:past], calm_weights)
    level = level_of(load, profile.usual)
    off = days_off(calendar, profile, problem.total / level.slow[:past], events)
    ratios = without_spikes(level.full, profile.blend(off))
    base = fit_profile(calendar, ratios, calm_weights).blend(off)
    level = level_of(ratios * level.full[:past], base)

    columns = [*features.calendar_features(calendar, off), base, *features.event_features(events), *numbers]
    steps, weights = features.training_steps(recent, events, MOST_TRAINING_STEPS)
    weights *= base[steps] / base[steps].mean()
    # With the age of a step the trees can tell that a pattern has changed. The future has the latest age.
    age = np.floor((np.arange(len(base)) - past) * problem.step / DAY_MS)
    boosting_sees, forest_sees = (features.stack([*columns, np.minimum(age, -days)]) for days in LATEST_DAYS)

    # Boosting multiplies effects, so it handles facets that never met. It learns before the swings are
    # taken out, because weather and events cause some of them.
    ratios = without_spikes(level.slow, base)
    boosting = HistGradientBoostingRegressor(
        loss="poisson",
        max_iter=60,
        learning_rate=0.14,
        max_leaf_nodes=12,
        min_samples_leaf=min(features.LEAF_STEPS, max(2, problem.steps(DAY_MS) // 2)),
        l2_regularization=1.0,
        max_features=0.6,
        early_stopping=False,
        random_state=seed,
    )
    boosted = base
    if ratios[steps].any():
        boosting.fit(boosting_sees[steps], ratios[steps] / base[steps], weights)
        boosted = base * boosting.predict(boosting_sees)
        level = level_of(ratios * level.slow[:past], boosted)

    # A forest averages like steps, so it keeps the form of an event that was seen once or twice.
    ratios = without_spikes(level.full, np.maximum(base, boosted))
    forest = features.grow_forest(
        forest_sees[steps], ratios[steps] / base[steps], weights, trees=30, leaf=3, seed=seed
    )
    shape = (boosted[past:] + base[past:] * forest.predict(forest_sees[past:])) / 2

    noise = _noise((ratios - boosted[:past])[known], float(base[:past].mean()))
    doubt = noise * min(4 * noise, 2.0) * np.sqrt(base[past:] * base[:past].mean())
    shape = _shrink(shape, base[past:], np.where(calm[past:], doubt, doubt / 3))
    return TotalFit((boosted * level.slow)[:past], shape * level.full[past:])


def _causes(problem: Problem, events: list[Event], numbers: list[Floats]) -> Floats:
    """Events and numbers that hold for many days, as columns that are 0 of late and vary by about 1."""
    columns = [event.on * 1.0 for event in events if event.is_lasting]
    most_changes = problem.past * problem.step / (LASTING_HOURS * HOUR_MS)
    for values in numbers:
        if np.count_nonzero(np.diff(values[: problem.past])) <= most_changes:
            columns.append(values / np.ptp(values))
    causes = np.array(columns).reshape(-1, problem.past + problem.horizon).T
    centered: Floats = causes - np.median(causes[: problem.past][-problem.steps(28 * DAY_MS) :], axis=0)
    return centered


def _trim(ratios: Floats, shape: Floats, calm: Mask) -> Floats:
    """Cut the spikes that no event explains. They belong to the uncertainty, not to next Tuesday."""
    if not ratios[calm].any():
        return ratios
    spread = np.sqrt(shape)
    usual = np.quantile((np.abs(ratios - shape) / spread)[calm], 0.8)
    # In a sparse series any load at all is far from the mean, and is no spike.
    sparse = np.median(ratios[calm & (ratios > 0)]) if np.mean(ratios[calm] == 0) > 0.2 else 0.0
    ceiling = np.maximum(shape + SPIKE_SPREADS * usual * spread, sparse)
    return np.where(calm, np.minimum(ratios, ceiling), ratios)


def _noise(misses: Floats, mean: float) -> float:
    """The part of the misses that changes from step to step, relative to the mean load."""
    return float(np.abs(np.diff(misses)).mean()) / mean if len(misses) > 1 else 0.0


def _shrink(shape: Floats, base: Floats, doubt: Floats) -> Floats:
    """Keep the trees' departures from the profile that are large beside `doubt`, and drop the small."""
    departure = shape - base
    return base + departure**3 / (departure**2 + doubt**2 + 1e-18)
