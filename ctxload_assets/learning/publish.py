"""Make learned weeks visible: the snapshot that tailoring reads, and the DuckDB tables."""

from collections import Counter
from datetime import date
from typing import Any

import polars as pl

from ctxload_assets.context.stored import load_facets
from ctxload_assets.learning.inputs import CONCEALING, learning_settings
from ctxload_assets.learning.snapshot import Snapshot
from ctxload_assets.learning.stages import STAGES, Stages
from ctxload_assets.learning.summaries import endpoints_table, groups_table, weeks_table
from ctxload_assets.logs.ledger import Ledger
from ctxload_assets.logs.reader import EXCLUDED, REJECTED
from ctxload_assets.settings import Project
from ctxload_assets.store.database import Database, editing, is_intact
from ctxload_assets.store.files import fingerprint, read_parquet, signature
from ctxload_assets.store.store import Store
from ctxload_assets.times import WEEK, week_bounds

FORECAST_FILE = "forecast.parquet"
_MOMENT = pl.Datetime("ms", "UTC")


def learned_state(project: Project, store: Store, ledger: Ledger) -> str:
    """Equals the published state when there is nothing to learn."""
    settings = learning_settings(project), project.settings.groups.names, CONCEALING
    return fingerprint(settings, sorted(ledger.blocks), _damaged(ledger), store.read("lineage"))


def is_current(project: Project, store: Store, ledger: Ledger) -> bool:
    return Snapshot.load(store).facts.get("state") == learned_state(project, store, ledger) and is_intact(
        store
    )


def publish(stages: Stages, weeks: list[date]) -> Snapshot:
    project, store = stages.project, stages.store
    by_stage = {stage: stages.run(stage, weeks) for stage in STAGES}
    results = {week: {stage: by_stage[stage][week] for stage in STAGES} for week in weeks}
    facts = {
        "settings": learning_settings(project),
        "state": learned_state(project, store, stages.ledger) if weeks == stages.weeks else None,
        **account(stages),
    }
    snapshot = Snapshot(results, facts)
    update_database(project, store, snapshot)
    snapshot.save(store)
    return snapshot


def _damaged(ledger: Ledger) -> list[str]:
    return [path for path, (*_, damaged) in ledger.files.items() if damaged]


def account(stages: Stages) -> dict[str, Any]:
    """Every line that was read, as kept, excluded or rejected, and what the user should know about them."""
    ledger, at_intake = stages.ledger, stages.ledger.reasons()
    weeks = [stages.requests(week).facts for week in stages.weeks]
    excluded = Counter({reason: at_intake[reason] for reason in EXCLUDED})
    excluded = sum((Counter(week["excluded"]) for week in weeks), +excluded)
    rejected = Counter({reason: at_intake[reason] for reason in REJECTED})
    rejected += Counter({"time far from all others": ledger.weeks(stages.project.zone)[1]})
    read = sum(block.lines for block in ledger.blocks.values())
    notes = [
        f"{path} is damaged or still being written, and was read up to that point."
        for path in _damaged(ledger)
    ]
    if sum(block.lines for block in ledger.blocks.values() if block.proxied) > 0.8 * read:
        notes.append(
            "Nearly all requests come from a few addresses. If those are a proxy or load balancer, sessions are "
            "merged: log X-Forwarded-For or a session cookie, and set `client` in ctxload.yaml."
        )
    return {
        "lines": {
            "read": read,
            "kept": sum(week["kept"] for week in weeks),
            "excluded": excluded.total(),
            "rejected": rejected.total(),
        },
        "excluded": dict(excluded.most_common()),
        "rejected": dict(rejected.most_common()),
        "notes": notes,
    }


def update_database(project: Project, store: Store, snapshot: Snapshot) -> None:
    with editing(store) as database:
        if snapshot.weeks:
            _put_intensity(database, snapshot, project.zone)
            database.put("groups", groups_table(snapshot, project.settings.groups.names))
            database.put("endpoints", endpoints_table(snapshot))
            database.put("weeks", weeks_table(snapshot))
        database.put("context", load_facets(store).table())
        forecast = store.root / FORECAST_FILE
        if forecast.exists() and database.holds.get("forecasts") != signature(forecast):
            database.put("forecasts", read_parquet(forecast))
            database.holds["forecasts"] = signature(forecast)


def _put_intensity(database: Database, snapshot: Snapshot, zone: str) -> None:
    """A week's minutes hold its own sessions and the ends of those from the week before."""
    learned = {week: stages["intensity"] for week, stages in snapshot.weeks.items()}
    sources = {
        week: [learned[other] for other in (week - WEEK, week) if other in learned]
        for week in sorted({*learned, *(week + WEEK for week in learned)})
    }
    wanted = {str(week): [result.fingerprint for result in results] for week, results in sources.items()}
    held = database.holds.get("intensity", {})
    if held.keys() - wanted.keys() or database.holds.get("zone") != zone:
        database.drop("intensity")
        held = {}
    for week, results in sources.items():
        if held.get(str(week)) != wanted[str(week)]:
            start, end = week_bounds(week, zone)
            rows = (
                pl.concat(result.table("intensity") for result in results)
                .filter(pl.col("time").is_between(start, end, closed="left"))
                .group_by("time", "group")
                .sum()
                .sort("time", "group")
            )
            database.put_span(
                "intensity", rows.cast({"time": _MOMENT}).rename({"group": "group_id"}), start, end
            )
    database.holds.update(intensity=wanted, zone=zone)
