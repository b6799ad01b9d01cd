"""Take in new logs and find out what there is to learn; report what has been learned."""

from collections.abc import Iterator
from contextlib import contextmanager
from datetime import date
from typing import Any

from ctxload_assets.actions.context import CONFIGURED, read_source, store_sources
from ctxload_assets.actions.history import import_history
from ctxload_assets.actions.status import status
from ctxload_assets.learning.inputs import learning_settings
from ctxload_assets.learning.publish import is_current, publish
from ctxload_assets.learning.snapshot import Snapshot
from ctxload_assets.learning.stages import Stages
from ctxload_assets.logs.intake import take_in
from ctxload_assets.logs.ledger import Ledger
from ctxload_assets.settings import Project
from ctxload_assets.store.store import Store
from ctxload_assets.times import WEEK


@contextmanager
def learning(project: Project, *, read_logs: bool = False) -> Iterator[Stages]:
    """Hold the write lock, and yield the stages."""
    store = Store(project.folder)
    with store.writing():
        ledger = Ledger.load(store)
        if read_logs or not ledger.blocks:
            store.sweep(Snapshot.load(store).folders())
            take_in(project, ledger)
        yield Stages(project, store, ledger)


def outdated_weeks(stages: Stages) -> list[date]:
    """The weeks from the first that may have changed to the last."""
    if is_current(stages.project, stages.store, stages.ledger):
        return []
    snapshot = Snapshot.load(stages.store)
    same_groups = (
        snapshot.weeks and snapshot.model.facts["lineage"] == stages.lineage and not snapshot.provisional
    )
    if not same_groups or snapshot.facts["settings"] != learning_settings(stages.project):
        return stages.weeks
    changed = (
        week
        for week in stages.weeks
        if week not in snapshot.weeks
        or snapshot.weeks[week]["requests"].fingerprint != stages.request_inputs(week)
    )
    first = next(changed, stages.weeks[-1])
    return [week for week in stages.weeks if week >= first - WEEK]


def read_other_sources(project: Project) -> bool:
    """Store the context and the load history that `ctxload.yaml` names. Returns whether any had changed."""
    new_context = store_sources(project, {source: read_source(project, source) for source in CONFIGURED})
    return import_history(project) is not None or new_context


def learn(project: Project) -> dict[str, Any]:
    """Bring every week up to date without Dagster, and return the status."""
    with learning(project, read_logs=True) as stages:
        if outdated_weeks(stages):
            publish(stages, stages.weeks)
        read_other_sources(project)
    return status(project)
