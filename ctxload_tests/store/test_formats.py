"""Each `format-N.zip` is a project whose logs are gone: two learned weeks, a facet and an imported history."""

import shutil
from pathlib import Path

import polars as pl
import pytest

from ctxload_assets.actions.context import current_facets
from ctxload_assets.actions.learn import learn
from ctxload_assets.actions.tailor import tailor_test
from ctxload_assets.learning.snapshot import learned
from ctxload_assets.scenario.languages import parse_scenario
from ctxload_assets.settings import Project
from ctxload_assets.store.store import FORMAT, Store
from ctxload_tests.support import log_text, query, tables, traffic

FOLDER = Path(__file__).parent


def unpacked(format, folder):
    shutil.unpack_archive(FOLDER / f"format-{format}.zip", folder)
    return Project.open(folder)


@pytest.mark.parametrize("format", range(1, FORMAT + 1))
def test_a_released_store_opens_whole_and_goes_on_learning(format, tmp_path):
    project, rows = unpacked(format, tmp_path), traffic(2, 30)
    groups = query(project, "SELECT group_id, name FROM groups")
    assert current_facets(project).kinds == {"sale": "boolean"}
    tailor_test(project, parse_scenario("Given from 2025/03/02 to 2025/03/16", "s"), tmp_path / "test")
    assert pl.read_csv(tmp_path / "test/workload.csv")["time"][0].startswith("2025-03-02")

    more = traffic(1, 30, first_week=2)
    (tmp_path / "logs").mkdir(exist_ok=True)
    (tmp_path / "logs/all.log").write_text(log_text(rows + more))
    assert learn(project)["lines"]["kept"] == len(rows + more)
    assert query(project, "SELECT sum(requests) FROM intensity") == [(len(rows + more),)]
    assert query(project, "SELECT group_id, name FROM groups") == groups
    assert Store(tmp_path).read("format")["format"] == FORMAT


@pytest.mark.parametrize(
    "command", [["learn"], ["status"], ["context", "remove", "sale"], ["tailor", "s.txt", "--out", "t"]]
)
def test_a_store_of_a_newer_format_is_refused_untouched(command, tmp_path, ctxload):
    store = Store(unpacked(FORMAT, tmp_path).folder)
    store.write("format", store.read("format") | {"format": FORMAT + 1})
    (tmp_path / "s.txt").write_text("Given 2025/03/04")

    def contents():
        return {path: path.is_file() and path.read_bytes() for path in store.root.rglob("*")}

    before, answer = contents(), ctxload(*command)
    assert (answer.status, "Upgrade ctxload" in answer.err, contents() == before) == (2, True, True)


def test_the_first_learning_of_a_format_1_store_conceals_its_urls_anew_and_keeps_its_tables(tmp_path):
    project = unpacked(1, tmp_path)
    before, counted = tables(project), learned(project).stage("intensity")
    learn(project)
    assert not {one.folder for one in counted} & learned(project).folders()
    assert tables(project) == before
