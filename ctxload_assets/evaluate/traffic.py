"""A plan, a run, a server's log or a learned period, as traffic that `fidelity.compare` takes."""

from pathlib import Path

import numpy as np
import polars as pl

from ctxload_assets.errors import InputError
from ctxload_assets.learning.history import History
from ctxload_assets.learning.stages import load_model
from ctxload_assets.logs.looking import read_file
from ctxload_assets.sessions.endpoints import Catalog, endpoint_ids
from ctxload_assets.sessions.selection import select_requests
from ctxload_assets.sessions.sessions import Sessions, edge_ms, form_sessions
from ctxload_assets.settings import Hosts, Project
from ctxload_assets.tailor.plan import Plan
from ctxload_assets.tailor.simulate import planned_requests
from ctxload_assets.times import from_ms, week_bounds


def plan_traffic(plan: Plan) -> pl.DataFrame:
    """Without the steps that annotations put at the start of sessions, which real ones have in their own place."""
    names = pl.Series(plan.endpoints).gather(plan.requests.endpoint)
    rows = pl.concat(planned_requests(plan))
    rows = rows.filter(~pl.col("request").is_in(plan.start))
    return rows.select("second", "session", endpoint=names.gather(rows["request"]))


def run_traffic(run: Path) -> pl.DataFrame:
    if not (path := run / "requests.parquet").exists():
        raise InputError("not a run's folder", place=run, hint="Runs are kept in the test's `runs` folder.")
    return pl.read_parquet(path, columns=["second", "session", "endpoint"], glob=False)


def _of_sessions(sessions: Sessions, catalog: Catalog, zero: float, first_session: int = 0) -> pl.DataFrame:
    names = pl.Series([endpoint.name for endpoint in catalog]).gather(endpoint_ids(catalog, sessions.targets))
    session = pl.col("session").cast(pl.Int64) + first_session
    return sessions.steps.select(
        session, second=(pl.col("time") - zero) / 1000, endpoint=names.gather(sessions.steps["target"])
    )


def log_traffic(path: Path, project: Project, catalog: Catalog, warm_up_s: float) -> pl.DataFrame:
    """The log of a server under test. Its first request is taken for the start of the warm-up."""
    lines = read_file(path, project).drop_nulls("time")
    requests = select_requests(lines.lazy(), project.settings.model_copy(update={"hosts": Hosts()}))[0]
    if requests.rows.is_empty():
        raise InputError("no line of this log is a request", place=path)
    first, last = requests.rows["time"].gather([0, -1])
    sessions = form_sessions([requests], first, last + 1, project.settings.sessions.timeout_ms)
    return _of_sessions(sessions, catalog, first + warm_up_s * 1000)


def real_traffic(history: History, catalog: Catalog | None, start: int, seconds: float) -> pl.DataFrame:
    catalog, end = catalog or load_model(history.model).catalog, start + seconds * 1000
    before, parts = edge_ms(history.project.settings.sessions.timeout_ms), []
    for number, week in enumerate(history.weeks):
        first, last = week_bounds(week, history.zone)
        if first < end and last + before > start:
            parts.append(_of_sessions(history.sessions(week), catalog, start, number << 32))
    if not any(np.any(part["second"].is_between(0, seconds, closed="left").to_numpy()) for part in parts):
        hint = "Name the real period's start with --from."
        raise InputError(
            f"the logs have no request from {from_ms(start, history.zone):%Y-%m-%d %H:%M} on", hint=hint
        )
    return pl.concat(parts)
