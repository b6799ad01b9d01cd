"""Which behavior a test is drawn from: that of nearby weeks, and of past events like the tested one."""

from collections import defaultdict
from collections.abc import Iterator
from datetime import date

import numpy as np
import polars as pl
import polars.selectors as cs
from numpy.typing import NDArray

from ctxload_assets.context.facets import Facets
from ctxload_assets.groups.behavior import KEYS, Behavior, merge
from ctxload_assets.groups.features import OUTSIDE
from ctxload_assets.learning.history import History
from ctxload_assets.scenario.adjustments import Workload
from ctxload_assets.scenario.intervals import Intervals, contains, intersect, union
from ctxload_assets.times import WEEK, week_bounds, week_of

# People change, so a week counts this much of the week that is one nearer to the tested time.
_DECAY = 0.3
_WEEKS, _OCCURRENCES = 5, 3
_RARE = 0.1
_FEW_SESSIONS = 10


def behavior_for(history: History, workload: Workload, facets: Facets, tested: pl.DataFrame) -> Behavior:
    """`tested` has the facets' values at each step of the workload.

    The share of a group's requests that falls in an event is drawn from that event's last occurrences.
    """
    usual = _nearby_weeks(history, workload.time)
    event = _rarest_event(history, facets, tested)
    if event is None:
        return usual
    during, occurrences = event
    requests = workload.requests * workload.seconds[:, None]
    shares = dict(
        zip(workload.names, requests[during].sum(axis=0) / requests.sum(axis=0).clip(1e-12), strict=True)
    )
    alike = merge((tables, dict.fromkeys(shares, 1.0)) for tables in _during(history, occurrences))
    usual_weight, alike_weight = {}, {}
    for group, sessions in _sessions(usual).items():
        seen = _sessions(alike).get(group, 0)
        share = shares[group] * seen / (seen + _FEW_SESSIONS)
        usual_weight[group], alike_weight[group] = max(1 - share, 1e-6), share * sessions / max(seen, 1)
    # Scaled so that no count claims more evidence than was seen.
    scale = {group: 1 / max(1, weight) for group, weight in alike_weight.items()}
    weights = (
        {group: weight * scale[group] for group, weight in part.items()}
        for part in (usual_weight, alike_weight)
    )
    return merge(zip((usual, alike), weights, strict=True))


def _sessions(behavior: Behavior) -> dict[int, float]:
    return dict(
        behavior["transitions"].filter(source=OUTSIDE).group_by("group").agg(pl.sum("count")).iter_rows()
    )


def _rarest_event(
    history: History, facets: Facets, tested: pl.DataFrame
) -> tuple[NDArray[np.bool_], Intervals] | None:
    """The tested steps that fall in the rarest event among them, and that event's past."""
    past, events = union([history.start, history.now]), []
    for values in tested.select(cs.boolean() | cs.string()):
        for value in filter(None, values.unique().sort()):
            occurred = intersect(union(facets.occurrences(values.name, value)), past)
            if 0 < (length := np.diff(occurred).sum()) < _RARE * (history.now - history.start):
                events.append((length, (values == value).fill_null(False).to_numpy(), occurred))
    return min(events, key=lambda event: event[0])[1:] if events else None


def _during(history: History, occurrences: Intervals) -> Iterator[Behavior]:
    weeks = [
        week for week in history.weeks if len(intersect(occurrences, union(week_bounds(week, history.zone))))
    ]
    for week in weeks[-_OCCURRENCES:] or list(history.weeks)[-1:]:
        sessions = history.sessions(week)
        tables = history.describe(
            sessions.take(np.flatnonzero(contains(occurrences, sessions.spans()["start"].to_numpy())))
        )
        yield {name: tables(name) for name in KEYS}


def _nearby_weeks(history: History, tested: pl.Series) -> Behavior:
    """Each group's counts from the weeks nearest to the tested times in which it had sessions."""
    first, last = (week_of(min(tested.dt.epoch("ms")[at], history.now - 1), history.zone) for at in (0, -1))
    distances: dict[int, list[tuple[int, date]]] = defaultdict(list)
    for week, tables in history.weeks.items():
        for group in tables("summary")["group"]:
            distances[group].append((max(0, (week - last) // WEEK, (first - week) // WEEK), week))
    weights: dict[date, dict[int, float]] = defaultdict(dict)
    for group, weeks in distances.items():
        nearest = sorted(weeks, key=lambda pair: (pair[0], -pair[1].toordinal()))[:_WEEKS]
        for distance, week in nearest:
            weights[week][group] = _DECAY ** (distance - nearest[0][0])
    return merge(
        ({name: history.weeks[week](name) for name in KEYS}, weights[week]) for week in sorted(weights)
    )
