import os
import subprocess
import sys
from datetime import date, datetime
from pathlib import Path

import dagster as dg
import pytest

from ctxload_assets.defs.build import build_definitions
from ctxload_assets.errors import InputError
from ctxload_assets.learning.health import noise_drift
from ctxload_assets.learning.snapshot import learned
from ctxload_tests.support import at, learned_project, line, log_text, make_project, tables, traffic

LEARNING = [dg.AssetKey(name) for name in ("requests", "sessions", "group_model", "intensity")]


@pytest.mark.parametrize("settings", [None, "logs: [", "logs: none.log"])
def test_the_definitions_load_whatever_state_the_project_is_in(settings, tmp_path):
    if settings:
        (tmp_path / "ctxload.yaml").write_text(settings)
    definitions = build_definitions(tmp_path)
    dg.Definitions.validate_loadable(definitions)
    assert isinstance(
        definitions.resolve_job_def("weekly_learning").partitions_def, dg.TimeWindowPartitionsDefinition
    )
    assert not (tmp_path / ".ctxload").exists()


def test_the_code_location_serves_the_named_project_else_the_demo(tmp_path):
    script = "from ctxload_assets.definitions import defs; print(defs.resources['project'].folder)"
    folders = [
        subprocess.run(
            [sys.executable, "-c", script],
            cwd=tmp_path,
            env=os.environ | {"CTXLOAD_PROJECT": named},
            capture_output=True,
            text=True,
            check=True,
        ).stdout.strip()
        for named in (str(tmp_path), "")
    ]
    assert folders == [str(tmp_path), str(Path(__file__).parents[2] / "data")]


def test_partitions_in_order_give_the_tables_of_one_run_and_report_their_checks(tmp_path):
    rows, settings = traffic(3, 100), {"timezone": "America/Lima", "groups": {"k": 4, "initial_weeks": 2}}
    project = make_project(tmp_path / "p", {"a": log_text(rows) + "junk\n" * 15}, **settings)
    job = build_definitions(project.folder).resolve_job_def("weekly_learning")
    weeks, sessions = job.partitions_def.get_partition_keys()[:4], 0
    with pytest.raises(InputError, match="is not learned yet"):
        job.execute_in_process(partition_key=weeks[2], asset_selection=LEARNING)
    for week in weeks:
        result = job.execute_in_process(partition_key=week, asset_selection=LEARNING)
        metadata = result.asset_materializations_for_node("intensity")[0].metadata
        sessions += metadata["sessions"].value if "sessions" in metadata else 0
    assert tables(project) == tables(learned_project(tmp_path / "q", rows, **settings))
    assert {check.check_name for check in result.get_asset_check_evaluations() if not check.passed} == {
        "few_rejected_lines"
    }
    assert sessions == pytest.approx(300, abs=5)


def test_the_schedule_learns_every_week_and_renews_the_forecast_and_the_listed_tests(tmp_path):
    (tmp_path / "next week.txt").write_text("Given the next week and the number of users set to the average")
    rows = [row for row in traffic(3, 200) if row[0].date() != date(2025, 3, 12)]
    project = make_project(tmp_path, rows, scenarios="*.txt", forecast={"forecaster": "last-week"})
    definitions = build_definitions(tmp_path)
    request = definitions.resolve_schedule_def("weekly_schedule")(
        dg.build_schedule_context(scheduled_execution_time=datetime.now())
    )
    result = definitions.resolve_job_def("weekly_learning").execute_in_process(tags=request.tags)
    assert len(learned(project).weeks) == 3
    assert {check.check_name: check.passed for check in result.get_asset_check_evaluations()} == {
        **dict.fromkeys(
            ["lines_add_up", "few_rejected_lines", "logs_are_sound", "noise_is_steady", "beats_last_week"],
            True,
        ),
        "no_missing_days": False,
    }
    assert (tmp_path / "tests/next week/plan.json").exists()


def test_the_sensor_asks_for_a_run_for_a_new_file_but_not_for_one_that_grows(tmp_path):
    learned_project(tmp_path, {"a": line(at())})
    definitions = build_definitions(tmp_path)

    def tick():
        context = dg.build_sensor_context(
            instance=dg.DagsterInstance.ephemeral(), resources=definitions.resources
        )
        return definitions.resolve_sensor_def("new_log_files").evaluate_tick(context).run_requests

    with (tmp_path / "logs/a").open("a") as file:
        file.write(line(at(seconds=1)))
    assert tick() == []
    (tmp_path / "logs/b").write_text(line(at(weeks=1)))
    assert len(tick()) == 1


def test_a_lasting_rise_of_the_noise_share_is_noticed(tmp_path):
    rows = traffic(5, 100)
    assert noise_drift(learned(learned_project(tmp_path, rows))) is None
    strangers = traffic(1, 40, seed=1, journeys={"new": ["/x", "/y"]}, first_week=4)
    assert noise_drift(learned(learned_project(tmp_path / "later", rows + strangers))) == date(2025, 3, 31)


def test_a_scheduled_run_records_the_weeks_with_logs_and_not_the_empty_ones_up_to_today(tmp_path):
    make_project(tmp_path, traffic(6, 20))
    definitions = build_definitions(tmp_path)
    request = definitions.resolve_schedule_def("weekly_schedule")(dg.build_schedule_context())
    job = definitions.resolve_job_def("weekly_learning")
    result = job.execute_in_process(tags=request.tags, asset_selection=LEARNING)
    recorded = {
        one.partition: one.metadata["sessions"].value
        for one in result.asset_materializations_for_node("intensity")
    }
    assert recorded == {f"{at(weeks=week):%F}": 20 for week in range(6)}


def test_every_listed_scenario_is_an_asset_and_a_missing_one_says_so(tmp_path):
    for name in ("sale.txt", "sale.yaml"):
        (tmp_path / name).write_text("Given the next week")
    make_project(tmp_path, scenarios=["sale.*", "sael.txt"])
    definitions = build_definitions(tmp_path)
    names = {key.path[0] for key in definitions.resolve_all_asset_keys()}
    assert {name for name in names if "scenario" in name} == {
        "scenario_sale",
        "scenario_sale_2",
        "scenario_sael",
    }
    with pytest.raises(InputError, match=r"sael\.txt: cannot read the file"):
        definitions.resolve_job_def("weekly_learning").execute_in_process(
            asset_selection=[dg.AssetKey("scenario_sael")]
        )
