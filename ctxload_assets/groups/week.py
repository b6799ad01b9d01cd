"""What a week's sessions show, given the group model: intensity, behavior and a summary per group."""

import numpy as np
import polars as pl

from ctxload_assets.groups.behavior import count_behavior
from ctxload_assets.groups.intensity import count_intensity
from ctxload_assets.groups.model import GroupModel
from ctxload_assets.groups.privacy import public_urls
from ctxload_assets.sessions.endpoints import Catalog, endpoint_ids, with_segments
from ctxload_assets.sessions.sessions import Sessions
from ctxload_assets.settings import Settings


def describe_week(
    sessions: Sessions, model: GroupModel, rules: Catalog, settings: Settings
) -> dict[str, pl.DataFrame]:
    segmented = with_segments(sessions.targets)
    endpoint_of = endpoint_ids(model.catalog, segmented)
    group_of = model.assign(sessions, endpoint_of, settings.groups.radius_tolerance)
    spans = sessions.spans().with_columns(group=group_of, length=sessions.lengths)
    requests = sessions.steps.select("time", group=np.repeat(group_of, sessions.lengths))
    targets = sessions.targets.select("method", "host", "status", endpoint=endpoint_of)
    targets = targets.hstack(public_urls(segmented, rules, settings.privacy))
    summary = spans.group_by("group").agg(
        sessions=pl.len(), requests=pl.col("length").sum(), total_ms=(pl.col("end") - pl.col("start")).sum()
    )
    return {
        "intensity": count_intensity(spans, requests),
        "summary": summary.sort("group"),
        "members": spans.select("group"),
        **count_behavior(sessions, group_of, targets),
    }
