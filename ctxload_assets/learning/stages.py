"""The stages of a week. Each returns its stored result, and computes it first if its inputs changed."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from datetime import date
from functools import cached_property
from typing import TYPE_CHECKING, Any

import polars as pl

from ctxload_assets.errors import InputError
from ctxload_assets.groups.names import NOISE
from ctxload_assets.learning.inputs import (
    CONCEALING,
    endpoint_rules,
    group_settings,
    learning_settings,
    read_requests,
    request_settings,
)
from ctxload_assets.logs.ledger import Ledger
from ctxload_assets.progress import progress
from ctxload_assets.sessions.endpoints import EMPTY_CATALOG, Catalog, extend
from ctxload_assets.sessions.selection import Requests, edge_digest
from ctxload_assets.sessions.sessions import Sessions, edge_ms, form_sessions
from ctxload_assets.settings import Project
from ctxload_assets.store.files import fingerprint
from ctxload_assets.store.store import Result, Store
from ctxload_assets.times import WEEK, week_bounds
from ctxload_assets.workers import workers

if TYPE_CHECKING:
    from ctxload_assets.groups.model import GroupModel

STAGES = ("requests", "sessions", "model", "intensity")
MODEL_TABLES = ("endpoints", "groups", "centers")
_LARGE_WEEK = 4_000_000
Made = tuple[Mapping[str, pl.DataFrame], Mapping[str, Any]]


def load_requests(result: Result) -> Requests:
    return Requests(result.table("rows"), result.table("targets"))


def load_sessions(result: Result) -> Sessions:
    return Sessions(result.table("steps"), result.table("targets"))


def load_model(result: Result) -> GroupModel:
    from ctxload_assets.groups.model import GroupModel

    return GroupModel.from_tables({name: result.table(name) for name in MODEL_TABLES})


class Stages:
    """Valid while the caller holds the store's write lock.

    A week's group model is *settled* once the week is over and the initial weeks are complete. It is
    then never learned again under the same settings, which is how ids keep their meaning through late files.
    """

    def __init__(self, project: Project, store: Store, ledger: Ledger) -> None:
        self.project, self.settings, self.store, self.ledger = project, project.settings, store, ledger
        self.weeks = ledger.weeks(project.zone)[0]
        self._results: dict[tuple[str, date], Result] = {}
        self._timeout = self.settings.sessions.timeout_ms

    def _bounds(self, week: date) -> tuple[int, int]:
        return week_bounds(week, self.project.zone)

    def _ensure(self, stage: str, week: date, inputs: str, make: Callable[[], Made]) -> Result:
        result = self._results.get((stage, week)) or self.store.result(stage, week)
        if result is None or result.fingerprint != inputs:
            result = self.store.save(stage, week, inputs, *make())
        self._results[stage, week] = result
        return result

    def run(self, stage: str, weeks: Sequence[date]) -> dict[date, Result]:
        """One stage for several weeks: the group models in order, and the others side by side."""
        if stage == "intensity":
            self.run("model", weeks)
        elif stage == "model":
            self.run("sessions", weeks)
        elif stage == "sessions":
            self.run(
                "requests", [week for week in self.weeks if any(abs(week - other) <= WEEK for other in weeks)]
            )
        # Large weeks keep all cores busy by themselves, and several at once would only take more memory.
        lines = max(
            (sum(block.lines for block in self.ledger.between(*self._bounds(week))) for week in weeks),
            default=0,
        )
        threads = 1 if stage == "model" or lines > _LARGE_WEEK else 4
        todo = [week for week in weeks if (stage, week) not in self._results]
        cluster = self.settings.cluster if todo and stage != "model" else None
        with progress(f"Learning {stage}", len(todo)) as advance, workers(cluster, threads) as (pool, _):
            for week, result in zip(todo, pool.map(getattr(self, stage), todo), strict=True):
                self._results[stage, week] = result
                advance(1)
        return {week: self._results[stage, week] for week in weeks}

    def through(self, week: date) -> list[date]:
        """The weeks up to this one, or up to the last one ever learned: a change to one week reaches the next."""
        learned = [other for other in self.weeks if self.store.result("intensity", other)]
        return [other for other in self.weeks if other <= max([week, *learned])]

    def require_predecessor(self, week: date, stage: str) -> None:
        earlier = [other for other in self.weeks if other < week]
        if earlier and self.store.result(stage, earlier[-1]) is None:
            raise InputError(
                f"the week of {week} builds on the week of {earlier[-1]}, which is not learned yet",
                hint="Learn the weeks in order: run `ctxload learn`, or a backfill from the first week.",
            )

    def request_inputs(self, week: date) -> str:
        blocks = self.ledger.between(*self._bounds(week))
        return fingerprint(request_settings(self.settings), [block.id for block in blocks])

    def requests(self, week: date) -> Result:
        def make() -> Made:
            start, end = self._bounds(week)
            kept, excluded = read_requests(self.ledger, start, end, self.settings)
            edge, times = edge_ms(self._timeout), kept.rows["time"]
            return {"rows": kept.rows, "targets": kept.targets}, {
                "kept": len(times),
                "excluded": excluded,
                "first": times.min(),
                "last": times.max(),
                "head": edge_digest(kept.rows, start, start + edge),
                "tail": edge_digest(kept.rows, end - edge, end),
            }

        known = self._results.get(("requests", week))
        return known or self._ensure("requests", week, self.request_inputs(week), make)

    def sessions(self, week: date) -> Result:
        near = {
            other: self.requests(other) for other in (week - WEEK, week, week + WEEK) if other in self.weeks
        }

        def make() -> Made:
            weeks = [load_requests(result) for result in near.values()]
            sessions = form_sessions(weeks, *self._bounds(week), self._timeout)
            return {"steps": sessions.steps, "targets": sessions.targets}, {"sessions": len(sessions)}

        edges = [result.facts["tail" if other < week else "head"] for other, result in near.items()]
        inputs = fingerprint(near[week].fingerprint, [edge for edge in edges if edge[0]])
        return self._ensure("sessions", week, inputs, make)

    @cached_property
    def _rules(self) -> Catalog:
        return endpoint_rules(self.project)

    @cached_property
    def lineage(self) -> int:
        """Counts the times that groups were learned anew."""
        lineage = self.store.read("lineage")
        if lineage is None or lineage["settings"] != self._lineage_settings():
            return self.recluster()
        return int(lineage["number"])

    def _lineage_settings(self) -> str:
        return fingerprint(group_settings(self.project), self.ledger.rereads)

    def recluster(self) -> int:
        """Start a new lineage, with ids that no settled group has had."""
        old = self.store.read("lineage") or {"number": 0, "first_id": 0}
        used = [model.facts["next_id"] for model in self._stored_models().values() if model.facts["settled"]]
        number: int = old["number"] + 1
        first_id = max([old["first_id"], *used])
        self.store.write(
            "lineage", {"settings": self._lineage_settings(), "number": number, "first_id": first_id}
        )
        return number

    def _stored_models(self) -> dict[date, Result]:
        return {week: model for week in self.store.weeks() if (model := self.store.result("model", week))}

    @cached_property
    def _settled(self) -> dict[date, Result]:
        lineage, models = self.lineage, self._stored_models().items()
        return {
            week: model
            for week, model in models
            if model.facts["settled"] and model.facts["lineage"] == lineage
        }

    def is_over(self, week: date) -> bool:
        """Whether kept requests reach the week's last minutes, in which a silence says nothing yet."""
        lasts = (self.requests(later).facts["last"] for later in reversed(self.weeks) if later >= week)
        return bool(next(filter(None, lasts), 0) >= self._bounds(week)[1] - self._timeout)

    def model(self, week: date) -> Result:
        """The caller goes through the weeks in order."""
        if known := self._results.get(("model", week)) or self._settled.get(week):
            return known
        earlier = [other for other in self.weeks if other < week]
        if self._settled:
            first = min(self._settled)
            if week <= max(*self._settled, date.fromisoformat(self._settled[first].facts["initial_until"])):
                nearest = max((other for other in self._settled if other < week), default=first)
                return self._inherit(week, self._settled[nearest], settled=True)
        elif week <= self._initial_weeks[-1]:
            return self._inherit(week, self.model(earlier[-1])) if earlier else self._first_model(week)
        before = self.model(earlier[-1])
        return (
            self._next_model(week, before)
            if self.is_over(week)
            else self._inherit(week, before, settled=False)
        )

    def _inherit(self, week: date, model: Result, **facts: bool) -> Result:
        def make() -> Made:
            return {name: model.table(name) for name in MODEL_TABLES}, {**model.facts, **facts}

        return self._ensure("model", week, fingerprint(model.fingerprint, facts), make)

    @cached_property
    def _initial_weeks(self) -> list[date]:
        weeks, wanted = [], self.settings.groups.initial_weeks
        for week in self.weeks:
            weeks.append(week)
            if not (wanted := wanted - bool(self.sessions(week).facts["sessions"])):
                break
        return weeks

    def _own_sessions(self, week: date) -> Sessions:
        """Cut at the week's end, so that no later traffic shapes its model."""
        return load_sessions(self.sessions(week)).before(self._bounds(week)[1])

    def _extended(self, catalog: Catalog, weeks: list[date]) -> Catalog:
        targets = pl.concat(self.requests(week).table("targets") for week in weeks)
        return extend(
            catalog, targets, self._rules, self.settings.endpoints, self.settings.privacy.min_visitors
        )

    def _first_model(self, week: date) -> Result:
        weeks, first_id = self._initial_weeks, self.store.read("lineage")["first_id"]
        counts = [self.sessions(week).facts["sessions"] for week in weeks]
        settled = sum(map(bool, counts)) == self.settings.groups.initial_weeks and self.is_over(weeks[-1])

        def make() -> Made:
            from ctxload_assets.groups.model import GroupModel, sample_of

            sample = sample_of(map(self._own_sessions, weeks), sum(counts))
            model = GroupModel(self._extended(EMPTY_CATALOG, weeks))
            model = model.with_first_groups(sample, week, self.settings.groups, first_id)
            facts = {"lineage": self.lineage, "settled": settled, "initial_until": str(weeks[-1])}
            return model.to_tables(), facts | _model_facts(model, inputs)

        inputs = fingerprint(self.lineage, settled, [self.sessions(week).fingerprint for week in weeks])
        return self._ensure("model", week, inputs, make)

    def _next_model(self, week: date, before: Result) -> Result:
        def make() -> Made:
            model = load_model(before)
            model = replace(model, catalog=self._extended(model.catalog, [week]))
            model = model.after_week(self._own_sessions(week), week, self.settings.groups)
            return model.to_tables(), {**before.facts, **_model_facts(model, inputs)}

        inputs = fingerprint(before.fingerprint, self.sessions(week).fingerprint)
        return self._ensure("model", week, inputs, make)

    @cached_property
    def _learning_settings(self) -> str:
        return learning_settings(self.project)

    def intensity(self, week: date) -> Result:
        """The week's intensity and behavior counts, which one pass over its sessions gives together."""
        sessions, model = self.sessions(week), self.model(week)

        def make() -> Made:
            from ctxload_assets.groups.week import describe_week

            tables = describe_week(load_sessions(sessions), load_model(model), self._rules, self.settings)
            noise = tables["summary"].filter(group=NOISE)["sessions"].sum()
            return tables, {"sessions": sessions.facts["sessions"], "noise": noise}

        inputs = fingerprint(
            sessions.fingerprint, model.facts["content"], self._learning_settings, CONCEALING
        )
        return self._ensure("intensity", week, inputs, make)


def _model_facts(model: GroupModel, content: str) -> dict[str, Any]:
    ids = model.groups["group"]
    return {
        "content": content,
        "groups": len(ids),
        "endpoints": len(model.catalog),
        "next_id": ids[-1] + 1 if len(ids) else 0,
    }
