"""The project as a resource, and its weeks as partitions."""

from contextlib import suppress
from datetime import date, datetime, timedelta
from pathlib import Path
from typing import Any

import dagster as dg
from pydantic import Field

from ctxload_assets.errors import CtxloadError
from ctxload_assets.logs.intake import first_week_in_logs
from ctxload_assets.logs.ledger import Ledger
from ctxload_assets.report.page import REPORT_FILE
from ctxload_assets.report.server import report_address
from ctxload_assets.settings import Project
from ctxload_assets.store.store import Store
from ctxload_assets.times import WEEK

# A run with this tag also learns the weeks after its partitions.
LATER_WEEKS_TAG = "ctxload/later_weeks"


class ProjectResource(dg.ConfigurableResource):  # type: ignore[type-arg]
    """The ctxload project. Its `ctxload.yaml` is read anew at every step."""

    folder: str
    reports_url: str = Field(
        "", description="Where the project's folder is served. If empty, links are to files."
    )

    def open(self) -> Project:
        return Project.open(Path(self.folder))

    def links(self, out: Path) -> dict[str, Any]:
        """Metadata that leads to a folder with a report."""
        address = report_address(self.reports_url, Path(self.folder), out / REPORT_FILE)
        return {"report": dg.MetadataValue.url(address), "folder": dg.MetadataValue.path(out)}


def weekly_partitions(project: Project | None) -> dg.TimeWindowPartitionsDefinition:
    """From the logs' first week to the current one. The first partition also stands for any earlier weeks."""
    this_week = date.today() - timedelta(days=date.today().weekday())
    weeks = [this_week - 4 * WEEK]
    if project:
        # Definitions must load whatever state the logs are in. Learning reports what is wrong with them.
        with suppress(CtxloadError):
            weeks = Ledger.load(Store(project.folder)).weeks(project.zone)[0] or [
                first_week_in_logs(project) or weeks[0]
            ]
    return dg.TimeWindowPartitionsDefinition(
        cron_schedule="0 0 * * 1",
        start=datetime.combine(weeks[0], datetime.min.time()),
        fmt="%Y-%m-%d",
        timezone=project.zone if project else "UTC",
        end_offset=1 if weeks[-1] < this_week else 2 + (weeks[-1] - this_week) // WEEK,
    )


def range_tags(first: object, last: object) -> dict[str, str]:
    """The tags that make one run cover these partitions."""
    return {"dagster/asset_partition_range_start": str(first), "dagster/asset_partition_range_end": str(last)}
