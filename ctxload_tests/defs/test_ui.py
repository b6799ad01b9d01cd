"""`ctxload ui` with its real daemon, driven in a real browser."""

import sys
from datetime import UTC, datetime, timedelta

import dagster as dg
import pytest

from ctxload_assets.actions.status import status
from ctxload_assets.serving import free_port
from ctxload_assets.store.store import Store
from ctxload_tests.support import (
    MONDAY,
    answers,
    browser_page,
    log_text,
    make_project,
    running,
    traffic,
    wait_for,
)


@pytest.mark.needs("chromium")
@pytest.mark.xdist_group("ui")
def test_the_sensor_the_schedule_a_backfill_and_the_launchpad_work(tmp_path):
    first = (datetime.now(UTC) - MONDAY) // timedelta(weeks=1) - 3
    weeks = [log_text(traffic(1, 100, first_week=first + number)) for number in range(3)]
    settings = {"schedule": "* * * * *", "forecast": {"forecaster": "last-week"}}
    project, port = make_project(tmp_path, {"a": weeks[0] + weeks[1]}, **settings), free_port()
    jobs = f"http://127.0.0.1:{port}/locations/ctxload_assets.definitions/jobs"
    command = [sys.executable, "-m", "ctxload_assets", "ui", "--project", tmp_path, "--port", port]

    with running(command, lambda: answers(jobs), patience_s=20), browser_page() as page:
        instance = dg.DagsterInstance.from_config(str(Store(tmp_path).root / "dagster"))

        def succeeded(tag):
            runs = instance.get_runs(dg.RunsFilter(statuses=[dg.DagsterRunStatus.SUCCESS]))
            return [run for run in runs if tag in run.tags]

        wait_for(lambda: status(project)["weeks"] == 2, 180)
        # A file that only grows does not wake the sensor, so it is a schedule tick that learns this week.
        with (tmp_path / "logs/a").open("a") as file:
            file.write(weeks[2])

        page.goto(f"{jobs}/tailored_test/playground")
        page.get_by_text("No missing config").wait_for()
        page.get_by_role("button", name="Launch Run").click()
        with page.expect_popup() as opened:
            page.locator("a[href$='/tests/scenario/report.html']").first.click()
        assert opened.value.locator("h1").inner_text() == "Load test: scenario"
        report = opened.value.url
        opened.value.close()

        wait_for(lambda: status(project)["weeks"] == 3 and succeeded("dagster/schedule_name"), 180)
        page.goto(f"{jobs}/weekly_learning")
        page.get_by_role("button", name="Materialize all").click()
        page.get_by_role("button", name="All", exact=True).click()
        page.get_by_role("button", name="Launch backfill").click()
        backfilled = wait_for(
            lambda: [
                run
                for run in succeeded("dagster/backfill")
                if dg.AssetKey("group_model") in run.asset_selection
            ],
            180,
        )
        events = instance.all_logs(backfilled[0].run_id, of_type=dg.DagsterEventType.ASSET_MATERIALIZATION)
        models = [event.dagster_event.partition for event in events if event.step_key == "group_model"]
        assert sorted(models) == [f"{MONDAY + timedelta(weeks=first + number):%F}" for number in range(4)]
        assert instance.get_runs(dg.RunsFilter(statuses=[dg.DagsterRunStatus.FAILURE])) == []
    wait_for(lambda: not answers(report))
