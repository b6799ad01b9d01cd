"""The group model: the endpoints and the groups' centers, as one week hands them to the next."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from datetime import date

import numpy as np
import polars as pl
from numpy.typing import NDArray

from ctxload_assets.arrays import Floats
from ctxload_assets.groups.clusterer import SessionKMeans
from ctxload_assets.groups.features import STATES, VISIT, Vectors, vectorize
from ctxload_assets.groups.founding import SAMPLE, first_groups, new_group, sample_rows
from ctxload_assets.groups.names import NOISE, name_group
from ctxload_assets.sessions.endpoints import EMPTY_CATALOG, Catalog, Endpoint, endpoint_ids
from ctxload_assets.sessions.sessions import Sessions
from ctxload_assets.settings import GroupSettings

# A week moves an average center about this far towards its sessions, so that a group keeps its meaning.
_WEEKLY_MOVE = 0.1
_NEGLIGIBLE = 1e-4
_GROUP_COLUMNS = {"group": pl.Int32, "name": pl.String, "founded": pl.Date, "radius": pl.Float64}


@dataclass(frozen=True)
class GroupModel:
    """Row i of `centers` belongs to row i of `groups`, and its columns to `codes`."""

    catalog: Catalog = EMPTY_CATALOG
    groups: pl.DataFrame = field(default_factory=lambda: pl.DataFrame(schema=_GROUP_COLUMNS))
    codes: NDArray[np.intp] = field(default_factory=lambda: np.zeros(0, dtype=np.intp))
    centers: Floats = field(default_factory=lambda: np.zeros((0, 0)))

    def to_tables(self) -> dict[str, pl.DataFrame]:
        row, column = np.nonzero(self.centers > _NEGLIGIBLE)
        endpoints = [(endpoint.method, endpoint.template, endpoint.ruled) for endpoint in self.catalog]
        return {
            "endpoints": pl.DataFrame(endpoints, ["method", "template", "ruled"], orient="row"),
            "groups": self.groups,
            "centers": pl.DataFrame(
                {"row": row, "code": self.codes[column], "value": self.centers[row, column]}
            ),
        }

    @classmethod
    def from_tables(cls, tables: Mapping[str, pl.DataFrame]) -> "GroupModel":
        codes, column = np.unique(tables["centers"]["code"].to_numpy(), return_inverse=True)
        centers = np.zeros((len(tables["groups"]), len(codes)))
        centers[tables["centers"]["row"].to_numpy(), column] = tables["centers"]["value"].to_numpy()
        catalog = tuple(Endpoint(*row) for row in tables["endpoints"].iter_rows())
        return cls(catalog, tables["groups"], codes, centers)

    def assign(
        self, sessions: Sessions, endpoint_of: NDArray[np.int32], tolerance: float
    ) -> NDArray[np.int32]:
        """Each session's group id."""
        vectors = vectorize(sessions, endpoint_of, self.codes)
        rows = self._clusterer(vectors, tolerance).predict_many(vectors.matrix)
        return np.append(self.groups["group"].to_numpy(), NOISE).astype(np.int32)[rows]

    def _clusterer(self, vectors: Vectors, tolerance: float) -> SessionKMeans:
        centers = np.pad(self.centers, ((0, 0), (0, len(vectors.codes) - len(self.codes))))
        return SessionKMeans(radius_tolerance=tolerance).place(centers, self.groups["radius"].to_numpy())

    def with_first_groups(
        self, sample: Sessions, week: date, settings: GroupSettings, first_id: int
    ) -> "GroupModel":
        if not len(sample):
            return self
        vectors = vectorize(sample, endpoint_ids(self.catalog, sample.targets), self.codes)
        centers, radii = first_groups(
            vectors.matrix, min(settings.k, settings.max), settings.outlier_quantile
        )
        model = replace(self, codes=vectors.codes, centers=np.zeros((0, len(vectors.codes))))
        for offset, (center, radius) in enumerate(zip(centers, radii, strict=True)):
            model = model._with_group(first_id + offset, week, center, radius, centers.mean(axis=0))
        return model

    def after_week(self, sessions: Sessions, week: date, settings: GroupSettings) -> "GroupModel":
        """Move the centers towards the week's sessions, and found groups among those that fit none."""
        if not len(sessions):
            return self
        vectors = vectorize(sessions, endpoint_ids(self.catalog, sessions.targets), self.codes)
        clusterer = self._clusterer(vectors, settings.radius_tolerance)
        clusterer.halflife = min(_WEEKLY_MOVE, _WEEKLY_MOVE * len(self.groups) / len(sessions))
        leftovers = vectors.matrix[clusterer.learn_many(vectors.matrix) == NOISE]
        model = replace(self, codes=vectors.codes, centers=clusterer.matrix)
        enough = max(settings.min_new_group, settings.min_new_share * len(sessions))
        while leftovers.shape[0] >= enough and len(model.groups) < settings.max:
            center, radius, share = new_group(leftovers, model.groups["radius"].to_numpy())
            if share * leftovers.shape[0] < enough:
                break
            model = model._with_group(
                model.groups["group"][-1] + 1, week, center, radius, self._usual(vectors)
            )
            joined = model._clusterer(vectors, settings.radius_tolerance).predict_many(leftovers)
            leftovers = leftovers[joined == NOISE]
        return model

    def _usual(self, vectors: Vectors) -> Floats:
        return np.pad(self.centers.mean(axis=0), (0, len(vectors.codes) - len(self.codes)))

    def _with_group(
        self, group: int, week: date, center: Floats, radius: float, usual: Floats
    ) -> "GroupModel":
        visits = np.flatnonzero((self.codes // STATES == VISIT) & (center > 0))
        visits = visits[center[visits] >= center[visits].max() / 4]
        telling = visits[np.argsort(usual[visits] - center[visits], kind="stable")]
        templates = [self.catalog[code % STATES].template for code in self.codes[telling]]
        name = name_group(templates, self.groups["name"].to_list())
        row = pl.DataFrame([(group, name, week, radius)], _GROUP_COLUMNS, orient="row")
        return replace(self, groups=pl.concat([self.groups, row]), centers=np.vstack([self.centers, center]))


def sample_of(weeks: Iterable[Sessions], total: int) -> Sessions:
    """A seeded sample of the `total` sessions in these weeks, of which only one is in memory at a time."""
    steps: list[pl.DataFrame] = []
    targets: list[pl.DataFrame] = []
    sessions_before = 0
    for week in weeks:
        chosen = sample_rows(len(week), -(-SAMPLE * len(week) // max(total, 1)))
        rows = week.take(chosen).steps
        used, target = np.unique(rows["target"].to_numpy(), return_inverse=True)
        steps.append(
            rows.with_columns(pl.col("session") + sessions_before, target=target + sum(map(len, targets)))
        )
        targets.append(week.targets[used])
        sessions_before += len(week)
    return Sessions(pl.concat(steps), pl.concat(targets))
