"""The methods that matter in slow requests and not in fast ones (ASSIST, sections 3.1.4 and 3.1.5)."""

import warnings
from collections import Counter
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from ctxload_assets.search.hunt.findings import Method
from ctxload_assets.search.hunt.profiles import Profile

# The weights of calls, own time, callees and rows. Time is what is slow, and the others tell why.
_WEIGHTS = np.array([0.1, 0.8, 0.05, 0.05])
_MOST_METHODS, _MOST_COMPONENTS = 300, 8


def rank_methods(slow: Sequence[Profile], fast: Sequence[Profile]) -> list[Method]:
    if not slow or not fast:
        return []
    spent: Counter[str] = Counter()
    for profile in slow:
        spent.update({name: usage.own_ms for name, usage in profile.items()})
    names = {name: at for at, (name, _) in enumerate(spent.most_common(_MOST_METHODS))}
    usages = np.zeros((len(slow) + len(fast), len(names), len(_WEIGHTS)))
    for row, profile in enumerate([*slow, *fast]):
        for name in names.keys() & profile.keys():
            usage = profile[name]
            usages[row, names[name]] = usage.calls, usage.own_ms, usage.callees, usage.rows
    # One stalled request must not set the scale, and a count that is never above 1 says nothing.
    scale = np.quantile(usages[: len(slow)].max(axis=1), 0.95, axis=0)
    telling = scale > np.array([1, 0, 1, 1])
    weighted = (usages / np.maximum(scale, 1e-9)).clip(0, 1) @ (_WEIGHTS * telling)
    scores = _significance(weighted[: len(slow)]) - _significance(weighted[len(slow) :])
    slow_ms, fast_ms = usages[: len(slow), :, 1].mean(axis=0), usages[len(slow) :, :, 1].mean(axis=0)
    methods = (
        Method(
            name=name,
            score=round(scores[at], 4),
            slow_ms=round(slow_ms[at], 2),
            fast_ms=round(fast_ms[at], 2),
        )
        for name, at in names.items()
    )
    return sorted(methods, key=lambda method: -method.score)


def _significance(matrix: NDArray[np.float64]) -> NDArray[np.float64]:
    """A method's weight in the independent component where it weighs most, on top of its mean.

    ICA centers the matrix, so alone it would miss a method that costs the same in every slow request.
    """
    from sklearn.decomposition import FastICA

    mean: NDArray[np.float64] = matrix.mean(axis=0)
    varying = matrix.std(axis=0) > 1e-9
    centered = (matrix - mean)[:, varying]
    if rank := int(np.linalg.matrix_rank(centered, tol=1e-6)) if varying.any() else 0:
        ica = FastICA(min(rank, _MOST_COMPONENTS), whiten="unit-variance", random_state=0)
        # Components that are mere noise have no direction to converge on.
        with warnings.catch_warnings(action="ignore"):
            mean[varying] += np.abs(ica.fit(centered).mixing_).max(axis=1)
    return mean
