"""The mix: how much of each group, and of each measure, comes with one unit of total load.

One forest sorts the steps into kinds with a like mix, and every column is averaged over the same steps.
That costs the same for 40 groups as for 4, and keeps a group's users, arrivals and requests in step.
"""

import numpy as np
from scipy import sparse

from ctxload_assets.arrays import Floats, divide
from ctxload_assets.forecast.events import events_of, numbers_of, ordinary
from ctxload_assets.forecast.model import features
from ctxload_assets.forecast.model.profile import Calendar
from ctxload_assets.forecast.problem import Problem
from ctxload_assets.times import DAY_MS, WEEK_MS

MOST_TRAINING_STEPS = 6000
TREES = 16
DIRECTIONS = 6
RECENT_HALF_LIFE = 3 * DAY_MS


def forecast_mix(problem: Problem, columns: Floats, seed: int = 0) -> Floats:
    """For each future step, the ratio of each of the past `columns` to the problem's total."""
    past, total, columns = problem.past, np.nan_to_num(problem.total), np.nan_to_num(columns)
    if not total.any():
        return np.zeros((problem.horizon, columns.shape[1]))
    events, size = events_of(problem), past + problem.horizon
    calm, weights = ordinary(events, size), features.recency(problem)
    calendar = features.calendar_features(Calendar.of(problem), np.zeros(size))
    seen = features.stack([*calendar, *features.event_features(events), *numbers_of(problem)])

    # A group says nothing about the steps before it was born.
    exposure = total[:, None] * (np.arange(past)[:, None] >= (columns > 0).argmax(axis=0))
    overall = divide(weights @ columns, weights @ exposure)
    steps, step_weights = features.training_steps(weights * (total > 0), events, MOST_TRAINING_STEPS)
    surplus = divide(columns[steps] - exposure[steps] * overall, total[steps, None] * np.sqrt(overall))
    step_weights *= total[steps]
    target = _main_directions(surplus, step_weights)
    forest = features.grow_forest(seen[steps], target, step_weights, trees=TREES, leaf=6, seed=seed)

    leaves = forest.apply(seen)
    leaves += np.concatenate([[0], np.cumsum(leaves.max(axis=0) + 1)[:-1]])
    member = sparse.csr_array((np.ones(leaves.size), leaves.ravel(), np.arange(size + 1) * TREES))
    gather = member[:past].T.multiply(weights).tocsr()
    cushion = 0.1 * np.average(total, weights=weights)
    of_leaf = (gather @ columns + cushion * overall) / (gather @ exposure + cushion)

    first = max(0, past - problem.steps(2 * WEEK_MS))
    ratios: Floats = member[first:] @ of_leaf / TREES
    latest = calm[first:past] * 0.5 ** (np.arange(past - first, 0, -1) * problem.step / RECENT_HALF_LIFE)
    fitted = ratios[: past - first] * exposure[first:]
    return ratios[past - first :] * _recent_change(columns[first:], fitted, latest)


def _main_directions(surplus: Floats, weights: Floats) -> Floats:
    """The few combinations of columns that vary most, which is all that the forest needs to sort by."""
    _, directions = np.linalg.eigh(surplus.T @ (surplus * weights[:, None]))
    main: Floats = surplus @ directions[:, -DIRECTIONS:]
    return main if main.shape[1] > 1 else main[:, 0]


def _recent_change(real: Floats, fitted: Floats, weights: Floats) -> Floats:
    """Each column's latest load over its fit, drawn towards 1 as far as its noise could explain it."""
    expected = weights @ fitted
    change = divide(weights @ real, expected, 1.0)
    variance = divide(weights**2 @ (real - fitted * change) ** 2, expected**2)
    gap = change - 1
    return 1 + gap * divide(gap**2, gap**2 + 4 * variance)
