"""The one factory for the definitions, used by the UI, the CLI, tests and existing deployments."""

import warnings
from contextlib import suppress
from pathlib import Path

import dagster as dg

from ctxload_assets.defs.context import beats_last_week, context_assets, forecast
from ctxload_assets.defs.learning import learning_assets
from ctxload_assets.defs.project import LATER_WEEKS_TAG, ProjectResource, range_tags, weekly_partitions
from ctxload_assets.defs.running import load_test
from ctxload_assets.defs.search import hunt, stress
from ctxload_assets.defs.tailoring import scenario_assets, test_folder
from ctxload_assets.errors import CtxloadError
from ctxload_assets.learning.snapshot import Snapshot
from ctxload_assets.logs.intake import pending_files
from ctxload_assets.logs.ledger import Ledger
from ctxload_assets.logs.places import version_of
from ctxload_assets.settings import Project, Settings
from ctxload_assets.store.files import fingerprint
from ctxload_assets.store.store import Store
from ctxload_assets.times import WEEK

WEEKLY_JOB = "weekly_learning"


def build_definitions(folder: str | Path, reports_url: str = "") -> dg.Definitions:
    """The assets, jobs, schedule and sensor of the project in `folder`, whether or not it has learned anything."""
    folder, opened = Path(folder).resolve(), None
    with suppress(CtxloadError):
        opened = Project.open(folder)
    partitions = weekly_partitions(opened)
    with warnings.catch_warnings(action="ignore", category=dg.BetaWarning):
        learned = [*learning_assets(partitions), *context_assets]
    weekly = [*learned, forecast, *scenario_assets(opened)]
    weekly_learning = dg.define_asset_job(
        WEEKLY_JOB,
        dg.AssetSelection.assets(*weekly),
        description="Learn from new logs, read the context sources, and renew the forecast and the listed tests.",
        executor_def=dg.in_process_executor,
    )
    tailored_test = dg.define_asset_job(
        "tailored_test",
        [test_folder],
        description="Turn a scenario into a load test.",
        executor_def=dg.in_process_executor,
    )

    def open_weeks() -> dict[str, str]:
        """The last learned weeks and the next. Such a run also learns later ones, and mends earlier ones.

        A range up to today would record each empty week since the logs ended, which takes Dagster minutes.
        """
        first = max([partitions.start.date(), *list(Snapshot.load(Store(folder)).weeks)[-2:][:1]])
        last = min(str(first + 2 * WEEK), str(partitions.get_last_partition_key()))
        return range_tags(min(str(first), last), last) | {LATER_WEEKS_TAG: "true"}

    @dg.schedule(
        job=weekly_learning,
        cron_schedule=(opened.settings if opened else Settings()).schedule,
        execution_timezone=partitions.timezone,
        default_status=dg.DefaultScheduleStatus.RUNNING,
    )
    def weekly_schedule() -> dg.RunRequest:
        """Learn, by default on Monday morning, when the last sessions of the week before have ended."""
        return dg.RunRequest(tags=open_weeks())

    @dg.sensor(
        job=weekly_learning, minimum_interval_seconds=300, default_status=dg.DefaultSensorStatus.RUNNING
    )
    def new_log_files(project: ProjectResource) -> dg.RunRequest | dg.SkipReason:
        """Learn when a log file appears or is rotated. One that only grows waits for that, or for the schedule."""
        try:
            ledger = Ledger.load(Store(folder))
            pending = {
                ledger.name_of(path): version_of(path) for path in pending_files(project.open(), ledger)
            }
        except CtxloadError as error:
            return dg.SkipReason(str(error))
        inodes = {path: seen[0][-1] for path, seen in ledger.files.items() if seen[0]}
        new = {path: now[-1] for path, now in pending.items() if now and inodes.get(path) != now[-1]}
        if not new:
            return dg.SkipReason("No new log files.")
        keys = [key for asset in learned for key in asset.keys]
        return dg.RunRequest(fingerprint(new, len(ledger.digests)), tags=open_weeks(), asset_selection=keys)

    return dg.Definitions(
        assets=[*weekly, test_folder],
        asset_checks=[beats_last_week],
        jobs=[weekly_learning, tailored_test, load_test, stress, hunt],
        schedules=[weekly_schedule],
        sensors=[new_log_files],
        resources={"project": ProjectResource(folder=str(folder), reports_url=reports_url)},
        executor=dg.in_process_executor,
    )
