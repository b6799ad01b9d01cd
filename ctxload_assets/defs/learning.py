"""The weekly assets, from requests to intensity, with their checks."""

from collections.abc import Callable, Mapping
from datetime import date
from functools import partial
from typing import Any

import dagster as dg

from ctxload_assets.actions.learn import learning
from ctxload_assets.defs.metadata import bars, by_hour, chart, columns, preview
from ctxload_assets.defs.project import LATER_WEEKS_TAG, ProjectResource
from ctxload_assets.learning.health import days_without_requests, noise_drift
from ctxload_assets.learning.publish import account, publish
from ctxload_assets.learning.stages import Stages
from ctxload_assets.learning.summaries import groups_table
from ctxload_assets.store.store import Result
from ctxload_assets.times import moments

_MAX_REJECTED_SHARE = 0.01


def learning_assets(partitions: dg.TimeWindowPartitionsDefinition) -> list[dg.AssetsDefinition]:
    weekly = partial(
        dg.asset,
        partitions_def=partitions,
        group_name="learning",
        backfill_policy=dg.BackfillPolicy.single_run(),
    )

    def chosen(context: dg.AssetExecutionContext, stages: Stages) -> list[date]:
        first, last = (date.fromisoformat(key) for key in context.partition_key_range)
        if LATER_WEEKS_TAG in context.run.tags:
            last = date.max
        return [
            week
            for week in stages.weeks
            if (first <= week or first <= partitions.start.date()) and week <= last
        ]

    def report(
        context: dg.AssetExecutionContext,
        results: Mapping[date, Result],
        describe: Callable[[Result], dict[str, Any]],
    ) -> None:
        keys = context.partition_keys
        later = str(partitions.get_last_partition_key()) if LATER_WEEKS_TAG in context.run.tags else ""
        for week, result in results.items():
            if (key := str(week)) in keys:
                context.add_asset_metadata(describe(result), partition_key=key)
            elif keys[-1] < key <= later:
                metadata = describe(result)
                context.log_event(
                    dg.AssetMaterialization(context.asset_key, metadata=metadata, partition=key)
                )

    @weekly(
        kinds={"polars", "parquet"},
        metadata=columns(
            time=("int", "when the request began, in epoch milliseconds"),
            duration=("int", "its response time in milliseconds"),
            client=("int", "a keyed hash of the session id, or of address and user agent"),
            target=("int", "its row among the distinct methods, URLs and statuses"),
        ),
        check_specs=[
            dg.AssetCheckSpec(
                "lines_add_up", asset="requests", description="read = kept + excluded + rejected"
            ),
            dg.AssetCheckSpec(
                "few_rejected_lines", asset="requests", description="At most 1% are unreadable."
            ),
            dg.AssetCheckSpec(
                "logs_are_sound", asset="requests", description="No damaged file, and no proxy."
            ),
            dg.AssetCheckSpec("no_missing_days", asset="requests", description="Every day has a request."),
        ],
    )
    def requests(context: dg.AssetExecutionContext, project: ProjectResource) -> dg.MaterializeResult:  # type: ignore[type-arg]
        """One row per kept request. Reads new and changed log files, each line once."""
        with learning(project.open(), read_logs=True) as stages:
            report(
                context,
                stages.run("requests", chosen(context, stages)),
                lambda result: {"dagster/row_count": result.facts["kept"]},
            )
            counts, missing = account(stages), days_without_requests(stages)
        lines = counts["lines"]
        few_rejected = lines["rejected"] <= _MAX_REJECTED_SHARE * lines["read"]
        return dg.MaterializeResult(
            check_results=[
                _check(
                    "lines_add_up",
                    2 * lines["read"] == sum(lines.values()),
                    **lines,
                    reasons=counts["excluded"],
                ),
                _check(
                    "few_rejected_lines", few_rejected, rejected=lines["rejected"], reasons=counts["rejected"]
                ),
                _check("logs_are_sound", not counts["notes"], notes=" ".join(counts["notes"])),
                _check(
                    "no_missing_days",
                    not missing,
                    days=len(missing),
                    latest=", ".join(map(str, missing[-10:])),
                ),
            ]
        )

    @weekly(
        deps=[requests],
        kinds={"polars", "parquet"},
        metadata=columns(
            session=("int", "counted from 0 each week"),
            time=("int", "epoch milliseconds"),
            target=("int", "its row among the distinct methods, URLs and statuses"),
        ),
    )
    def sessions(context: dg.AssetExecutionContext, project: ProjectResource) -> None:
        """One row per request, under the session that it belongs to. A session belongs to the week of its start."""
        with learning(project.open()) as stages:
            report(
                context, stages.run("sessions", chosen(context, stages)), lambda result: dict(result.facts)
            )

    week_before = dg.TimeWindowPartitionMapping(start_offset=-1, end_offset=-1)

    @weekly(
        deps=[sessions, dg.AssetDep("group_model", partition_mapping=week_before)],
        kinds={"river", "parquet"},
        metadata=columns(
            group=("int", "its id"),
            name=("string", "after what it does"),
            founded=("date", "its first week"),
            radius=("float", "its reach"),
        ),
    )
    def group_model(context: dg.AssetExecutionContext, project: ProjectResource) -> None:
        """The endpoints, and one row per group with its center. Each week's builds on the week before."""
        with learning(project.open()) as stages:
            if weeks := chosen(context, stages):
                stages.require_predecessor(weeks[0], "model")
                models = stages.run("model", stages.through(weeks[-1]))
                report(
                    context,
                    models,
                    lambda result: {name: result.facts[name] for name in ("groups", "endpoints", "settled")},
                )

    @weekly(
        deps=[sessions, group_model],
        kinds={"duckdb"},
        metadata=columns(
            time=("timestamp", "the minute"),
            group_id=("int", "-1 is the noise group"),
            users=("float", "time-weighted concurrent sessions"),
            arrivals=("int", "sessions started"),
            requests=("int", "requests sent"),
        ),
        check_specs=[
            dg.AssetCheckSpec("noise_is_steady", asset="intensity", description="The groups still fit.")
        ],
    )
    def intensity(context: dg.AssetExecutionContext, project: ProjectResource) -> dg.MaterializeResult:  # type: ignore[type-arg]
        """One row per group and minute with load, and each group's behavior model. Publishes the DuckDB tables."""
        with learning(project.open()) as stages:
            if not (weeks := chosen(context, stages)):
                return dg.MaterializeResult(
                    check_results=[_check("noise_is_steady", True, note="No requests.")]
                )
            stages.require_predecessor(weeks[0], "model")
            snapshot = publish(stages, stages.through(weeks[-1]))
        results = {week: its["intensity"] for week, its in snapshot.weeks.items()}
        report(context, results, partial(_week_facts, zone=stages.project.zone))
        groups = groups_table(snapshot, stages.settings.groups.names).select(
            "group_id", "name", "sessions", "share", bars("share").alias("size")
        )
        drifted = noise_drift(snapshot)
        advice = {"since": str(drifted), "advice": "Consider `ctxload learn --recluster`."} if drifted else {}
        return dg.MaterializeResult(
            metadata={"groups": preview(groups)},
            check_results=[_check("noise_is_steady", not drifted, **advice)],
        )

    return [requests, sessions, group_model, intensity]


def _week_facts(result: Result, zone: str) -> dict[str, Any]:
    sessions, rows = result.facts["sessions"], result.table("intensity", ["time", "requests"])
    facts = {"sessions": sessions, "noise_share": result.facts["noise"] / max(1, sessions)}
    if sessions:
        facts["chart"] = chart(
            "requests an hour", {"": by_hour(rows.with_columns(moments(rows["time"], zone)))}
        )
    return facts


def _check(name: str, passed: bool, **metadata: Any) -> dg.AssetCheckResult:
    return dg.AssetCheckResult(
        check_name=name, passed=passed, severity=dg.AssetCheckSeverity.WARN, metadata=metadata
    )
