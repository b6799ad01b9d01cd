"""Where groups come from: k-means++ on the first weeks, and later from sessions that fit no group."""

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from ctxload_assets.arrays import Floats
from ctxload_assets.groups.clusterer import SessionKMeans, squared_norms

SAMPLE = 6000
_RESTARTS, _ROUNDS = 3, 25
_RADIUS_QUANTILE = 0.99
_MIN_NEW_RADIUS = 0.8
# A session is over 1.41 from any center that it has nothing in common with.
# A group that reached that far would swallow every new kind of user.
_MAX_RADIUS = 1.2


def sample_rows(count: int, size: int = SAMPLE) -> NDArray[np.intp]:
    return np.sort(np.random.default_rng(0).choice(count, min(count, size), replace=False))


def _distinct(samples: sparse.csr_array) -> tuple[sparse.csr_array, Floats]:
    projection = samples @ np.random.default_rng(0).random(samples.shape[1])
    _, rows, counts = np.unique(projection.round(9), return_index=True, return_counts=True)
    return samples[rows], counts.astype(np.float64)


def _pairwise(samples: sparse.csr_array) -> NDArray[np.float32]:
    """Squared distances between all rows."""
    small = samples.astype(np.float32)
    norms = squared_norms(samples).astype(np.float32)
    squared = np.empty((len(norms), len(norms)), dtype=np.float32)
    batch = max(1, 2**24 // samples.shape[1])
    for start in range(0, len(norms), batch):
        squared[:, start : start + batch] = small @ (-2 * small[start : start + batch].T).toarray(order="C")
    squared += norms
    squared += norms[:, None]
    return np.maximum(squared, 0, out=squared)


def _radius(squared: Floats, weights: Floats) -> float:
    quantile = np.quantile(squared, _RADIUS_QUANTILE, weights=weights, method="inverted_cdf")
    return float(min(np.sqrt(max(quantile, 0)), _MAX_RADIUS))


def first_groups(samples: sparse.csr_array, k: int, outlier_quantile: float) -> tuple[Floats, Floats]:
    """Centers and radii, the largest group first. There are fewer than k with fewer distinct sessions."""
    distinct, weights = _distinct(samples)
    between = _pairwise(distinct)
    np.fill_diagonal(between, np.where(weights > 1, 0, np.inf))
    nearest = between.min(axis=1)
    np.fill_diagonal(between, 0)
    inliers = nearest <= np.quantile(nearest, outlier_quantile, weights=weights, method="inverted_cdf")
    weights = weights * inliers

    rng = np.random.default_rng(0)
    fits = (_lloyd(distinct, weights, _spread_seeds(between, weights, k, rng)) for _ in range(_RESTARTS))
    centers, squared = min(fits, key=lambda fit: fit[1].min(axis=1) @ weights)
    labels = squared.argmin(axis=1)
    sizes = np.bincount(labels, weights, len(centers))
    used = np.flatnonzero(sizes)
    radii = np.array([_radius(squared[labels == group, group], weights[labels == group]) for group in used])
    # A center amid sessions that share nothing has none of them within its radius, and is no group.
    sizes = ((squared[:, used] <= np.square(radii) + 1e-9) & (labels[:, None] == used)).T @ weights
    order = [group for group in np.argsort(-sizes, kind="stable") if sizes[group]] or [0]
    return centers[used][order], radii[order]


def _spread_seeds(
    between: NDArray[np.float32], weights: Floats, k: int, rng: np.random.Generator
) -> list[int]:
    """Greedy k-means++ (Arthur and Vassilvitskii 2007): of a few draws, take the one that helps most.

    scikit-learn's does the same, but importing it would add over a second to a first `learn`.
    """
    seeds: list[int] = []
    gap = np.full(len(weights), between.max() + 1.0)
    while len(seeds) < k and (chance := weights * gap).sum() > 0:
        draws = rng.choice(len(weights), 5, p=chance / chance.sum())
        gaps = np.minimum(gap, between[draws])
        best = (gaps @ weights).argmin()
        seeds.append(int(draws[best]))
        gap = gaps[best]
    return seeds


def _lloyd(samples: sparse.csr_array, weights: Floats, seeds: list[int]) -> tuple[Floats, Floats]:
    """With a half-life of 1, a mini-batch over all samples is one round of Lloyd's algorithm."""
    model = SessionKMeans(halflife=1).place(samples[seeds].toarray())
    labels = None
    for _ in range(_ROUNDS):
        labels, before = model.learn_many(samples, weights), labels
        if before is not None and (labels == before).all():
            break
    return model.matrix, model.squared_distances(samples)


def new_group(leftovers: sparse.csr_array, radii: Floats) -> tuple[Floats, float, float]:
    """The center and radius of the densest crowd among the leftovers, and its share of them.

    It may be as wide as the widest group so far.
    """
    distinct, weights = _distinct(leftovers[sample_rows(leftovers.shape[0], SAMPLE // 3)])
    reach = max(radii.max(initial=0), _MIN_NEW_RADIUS)
    densest = ((_pairwise(distinct) <= reach**2) @ weights).argmax()
    model = SessionKMeans(halflife=1).place(distinct[[densest]].toarray(), np.array([reach]))
    for _ in range(_ROUNDS // 2):
        members = model.learn_many(distinct, weights) == 0
    squared = model.squared_distances(distinct)[members, 0]
    return model.matrix[0], _radius(squared, weights[members]), weights[members].sum() / weights.sum()
