"""The profile: load over level at each time of an ordinary week, and on days off."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray
from scipy.ndimage import gaussian_filter1d

from ctxload_assets.arrays import Floats, divide
from ctxload_assets.forecast.events import Event
from ctxload_assets.forecast.problem import Problem
from ctxload_assets.times import DAY_MS, HOUR_MS

SATURDAY, SUNDAY = 5, 6
SMOOTHING_HOURS = (0.0, 0.4, 1.0, 2.5)
# What a weekday borrows from the other days of its kind (working or weekend), and from the other kind.
BORROWING = ((0.003, 0.0001), (0.05, 0.001), (0.3, 0.003), (1.0, 0.01), (0.5, 0.2), (1.0, 1.0))


@dataclass(frozen=True)
class Calendar:
    """For each past and future step: its day from the first, its weekday, and its slot in the day."""

    day: NDArray[np.int64]
    weekday: NDArray[np.int64]
    slot: NDArray[np.int64]
    slots: int
    step_hours: float

    @classmethod
    def of(cls, problem: Problem) -> Self:
        day, clock = np.divmod(problem.time, DAY_MS)
        monday_based = (day + 3) % 7
        slots = -(-DAY_MS // problem.step)
        return cls(day - day[0], monday_based, clock // problem.step, slots, problem.step / HOUR_MS)

    @property
    def weekend(self) -> NDArray[np.bool_]:
        return self.weekday >= SATURDAY


@dataclass(frozen=True)
class Profile:
    """The value at each step if its day is as usual, and if it is a day off."""

    usual: Floats
    off: Floats

    def blend(self, off: Floats) -> Floats:
        return self.usual + off * (self.off - self.usual)


def fit_profile(calendar: Calendar, ratios: Floats, weights: Floats) -> Profile:
    """Weighted means of the past `ratios` by weekday and slot.

    A noisy series needs smoothing over the hours and across weekdays, and a clean one is blurred by it.
    So each amount of both is scored on days left out, and the best are averaged.
    """
    day, slot = calendar.day[: len(ratios)], calendar.slot[: len(ratios)]
    real, weight = np.zeros((2, day[-1] + 1, calendar.slots))
    real[day, slot], weight[day, slot] = ratios, weights
    weekday = (calendar.weekday[0] + np.arange(len(real))) % 7
    on_weekday = np.eye(7)[weekday].T
    weekend = np.arange(7) >= SATURDAY
    trace, mean = 1e-9, np.average(ratios, weights=weights)

    tables, errors = [], []
    for hours in SMOOTHING_HOURS:
        sums, counts = (_smooth(part, hours / calendar.step_hours) for part in (real * weight, weight))
        for alike, unlike in BORROWING:
            borrow = np.where(weekend[:, None] == weekend, alike, unlike)
            np.fill_diagonal(borrow, 1)
            pooled = borrow @ (on_weekday @ sums) + trace * mean
            pooled_counts = borrow @ (on_weekday @ counts) + trace
            miss = np.abs((pooled[weekday] - sums) / (pooled_counts[weekday] - counts) - real)
            errors.append(np.sum(weight * miss * np.sqrt(miss)))
            tables.append(pooled / pooled_counts)
    regret = np.array(errors) / (min(errors) + 1e-12)
    table = np.average(tables, axis=0, weights=np.exp(-100 * (regret - regret.min())))
    # Effects are factors on the profile, so it must not be zero where an event could bring load.
    table = np.maximum(table, 0.003 * mean)
    day_off = 0.7 * table[SUNDAY] + 0.3 * table[SATURDAY]
    return Profile(table[calendar.weekday, calendar.slot], day_off[calendar.slot])


def days_off(calendar: Calendar, profile: Profile, ratios: Floats, events: list[Event]) -> Floats:
    """For each step, from 0 to 1, how far a whole-day event turns its working day into a weekend day.

    Holidays are too rare to learn their form hour by hour, but one is enough to learn this number.
    Each past day gets its own, and future days the typical one. Missing `ratios` are NaN.
    """
    past = len(ratios)
    off = np.zeros(len(calendar.day))
    candidates = np.linspace(0, 1, 11)[:, None]
    for event in events:
        if event.is_brief or event.is_lasting:
            continue
        working = event.on & ~calendar.weekend
        steps = np.flatnonzero(working[:past] & ~np.isnan(ratios))
        if not len(steps):
            continue
        found = []
        for day in np.split(steps, np.flatnonzero(np.diff(calendar.day[steps])) + 1):
            real, blends = ratios[day], Profile(profile.usual[day], profile.off[day]).blend(candidates)
            rescaled = blends * divide(real.sum(keepdims=True), blends.sum(axis=1, keepdims=True))
            misses = np.abs(real - rescaled).sum(axis=1) + 0.3 * np.abs(real - blends).sum(axis=1)
            found.append(candidates[misses.argmin(), 0])
            off[day] = np.maximum(off[day], found[-1])
        coming = past + np.flatnonzero(working[past:])
        off[coming] = np.maximum(off[coming], (np.mean(found) + np.median(found)) / 2)
    return off


def _smooth(days: Floats, slots: float) -> Floats:
    smooth: Floats = gaussian_filter1d(days, slots, axis=1, mode="wrap") if slots else days
    return smooth
