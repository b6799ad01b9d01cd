"""river's streaming k-means, with radii, a noise group and sparse mini-batches (Schulz et al. 2021, 4.2.1)."""

from collections.abc import Hashable, Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray
from river.cluster import KMeans
from scipy import sparse

from ctxload_assets.arrays import Floats
from ctxload_assets.groups.names import NOISE

Labels = NDArray[np.intp]
# Distances are rounded sums, so a group of identical sessions needs a radius above zero.
_MIN_RADIUS = 0.01
_BATCH = 50_000


class SessionKMeans(KMeans):
    """A sample joins the nearest center that has it within `radius_tolerance` radii, or else `NOISE`.

    Unlike in river, a feature that a sample or a center lacks is zero, as in any sparse vector.

    >>> model = SessionKMeans(halflife=0.5).place(np.array([[0.0, 0.0], [4.0, 0.0]]), np.array([2.0, 2.0]))
    >>> model.learn_predict_one({0: 3.0}), model.predict_one({1: 9.0}), model.matrix[1].tolist()
    (1, -1, [3.5, 0.0])
    """

    def __init__(self, halflife: float = 0.5, radius_tolerance: float = 1.0) -> None:
        self.halflife = halflife
        self.radius_tolerance = radius_tolerance
        self.place(np.zeros((0, 0)))

    def place(self, centers: Floats, radii: Floats | None = None) -> "SessionKMeans":
        """Set the centers, one row each. Without radii nothing is noise."""
        self.matrix = np.array(centers, dtype=np.float64)
        self.radii = np.full(len(centers), np.inf) if radii is None else radii
        self.n_clusters = len(centers)
        self._columns: dict[Hashable, int] = {column: column for column in range(centers.shape[1])}
        return self

    @property
    def centers(self) -> dict[int, dict[Hashable, float]]:  # type: ignore[override]
        return {index: dict(zip(self._columns, row, strict=True)) for index, row in enumerate(self.matrix)}

    def squared_distances(self, samples: sparse.csr_array) -> Floats:
        squared: Floats = samples @ (-2 * self.matrix.T)
        squared += np.square(self.matrix).sum(axis=1)
        squared += squared_norms(samples)[:, None]
        return squared

    def predict_many(self, samples: sparse.csr_array) -> Labels:
        labels = np.full(samples.shape[0], NOISE)
        reach = np.square(np.maximum(self.radii, _MIN_RADIUS) * self.radius_tolerance)
        for start in range(0, len(labels) if self.n_clusters else 0, _BATCH):
            squared = self.squared_distances(samples[start : start + _BATCH])
            squared = np.where(squared > reach, np.inf, squared)
            nearest = squared.argmin(axis=1)
            within = np.isfinite(squared[np.arange(len(nearest)), nearest])
            labels[start : start + _BATCH] = np.where(within, nearest, NOISE)
        return labels

    def learn_many(self, samples: sparse.csr_array, weights: Floats | None = None) -> Labels:
        """Move each center as far as its samples would move it one by one, were they all at their mean."""
        labels = self.predict_many(samples)
        members = np.flatnonzero(labels != NOISE)
        counted = np.ones(len(members)) if weights is None else weights[members]
        counts = np.bincount(labels[members], counted, self.n_clusters)
        belongs = sparse.csr_array((counted, (labels[members], members)), (self.n_clusters, len(labels)))
        moved = counts > 0
        means = (belongs @ samples).toarray()[moved] / counts[moved, None]
        self.matrix[moved] += (1 - (1 - self.halflife) ** counts[moved, None]) * (means - self.matrix[moved])
        return labels

    def learn_predict_one(self, x: Mapping[Any, float]) -> int:
        return int(self.learn_many(self._row(x))[0])

    def predict_one(self, x: Mapping[Any, float]) -> int:
        return int(self.predict_many(self._row(x))[0])

    def _row(self, x: Mapping[Any, float]) -> sparse.csr_array:
        columns = [self._columns.setdefault(feature, len(self._columns)) for feature in x]
        self.matrix = np.pad(self.matrix, ((0, 0), (0, len(self._columns) - self.matrix.shape[1])))
        return sparse.csr_array((list(x.values()), columns, [0, len(x)]), (1, len(self._columns)))


def squared_norms(samples: sparse.csr_array) -> Floats:
    squares = sparse.csr_array((np.square(samples.data), samples.indices, samples.indptr), samples.shape)
    norms: Floats = squares @ np.ones(samples.shape[1])
    return norms
