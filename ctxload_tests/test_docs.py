"""The docs' examples, run as they stand."""

import re
import runpy
import shlex
import shutil
from pathlib import Path

import dagster as dg
import polars as pl
import pytest

from ctxload_assets.actions.tailor import tailor_test
from ctxload_assets.context.files import read_facets
from ctxload_assets.demo.making import TEMPLATE, demo_facets
from ctxload_assets.demo.shop import shop_app
from ctxload_assets.demo.traffic import write_logs
from ctxload_assets.documents import Document
from ctxload_assets.scenario.languages import parse_scenario
from ctxload_assets.serving import serving
from ctxload_assets.settings import Settings
from ctxload_tests.support import at, learned_project, query, traffic

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


def blocks(page):
    return re.findall(r'(?ms)^```(\w*)(?: title="(.*?)")?\n(.*?)^```', page.read_text())


def titled(title):
    return [
        pytest.param(text, id=page.stem) for page in PAGES for _, its, text in blocks(page) if its == title
    ]


def files_of(page):
    return {title: text for _, title, text in blocks(ROOT / "docs" / page) if title}


@pytest.mark.parametrize("text", titled("ctxload.yaml"))
def test_settings_are_valid(text):
    assert Document(text, "docs").validate(Settings)


def test_the_stated_defaults_are_the_defaults():
    stated = Document(files_of("settings.md")["ctxload.yaml"], "docs").validate(Settings)
    assert stated.model_dump() == Settings().model_dump()


@pytest.mark.parametrize("text", titled("scenario"))
def test_scenarios_are_understood(text):
    assert parse_scenario(text, "docs").describe()


def test_context_files_are_read(tmp_path):
    found = set()
    for name, text in files_of("context.md").items():
        if name != "ctxload.yaml":
            (tmp_path / name).write_text(text)
            found |= read_facets(tmp_path / name, "UTC").kinds.keys()
    assert found == {
        "weather",
        "temperature",
        "campaign",
        "black_friday",
        "sale",
        "release",
        "strike",
        "offers",
    }


def test_plugins_annotations_python_and_sql_work(tmp_path, monkeypatch):
    (shop := tmp_path / "shop").mkdir()
    files = files_of("plugins.md") | files_of("annotations.md")
    for name, text in files.items():
        (shop / name).write_text(text)
    shutil.copy(TEMPLATE / "accounts.csv", shop)
    rows = [
        (at(days=-55, minutes=minute + step), f"c{minute}", "/search")
        for minute in range(1440)
        for step in (0, 1)
    ]
    project = learned_project(shop, rows + traffic(1, 5, first_week=-7), plugins="plugins.py")
    tailor_test(project, parse_scenario(files["with-plugins.yaml"], "s", project), tmp_path / "test")
    assert pl.read_csv(tmp_path / "test/workload.csv")["users"].to_list() == pytest.approx(
        [n / 15 for n in range(1, 16)], abs=1e-5
    )

    monkeypatch.chdir(tmp_path)
    for name in ("definitions.py", "script.py"):
        Path(name).write_text(files_of("operating.md")[name])
    dg.Definitions.validate_loadable(runpy.run_path("definitions.py")["defs"])
    runpy.run_path("script.py")
    assert Path("tuesday/plan.json").exists()
    (sql,) = (text for language, _, text in blocks(ROOT / "docs/operating.md") if language == "sql")
    assert query(project, sql)[0][1] == 1


def test_the_guide_leads_from_logs_to_a_passed_gate(ctxload, tmp_path, monkeypatch):
    write_logs(tmp_path / "logs", demo_facets(), weeks=3)
    monkeypatch.setenv("TEST_PASSWORD", "demo-1")
    with serving(shop_app(workers=8)) as address:
        here = {
            "/var/log/nginx/access.log*": "logs/*",
            "http://localhost:8642": address,
            "10 minutes": "3 seconds",
        }
        for language, title, text in blocks(ROOT / "docs/guide.md"):
            for theirs, ours in here.items():
                text = text.replace(theirs, ours)
            if title:
                Path(title).write_text(text)
            for program, *arguments in map(shlex.split, text.splitlines()) if language == "sh" else ():
                if program == "cd":
                    monkeypatch.chdir(*arguments)
                else:
                    answer = ctxload(*arguments)
                    assert answer.status == 0, answer
    assert "Passed: every gate holds." in answer.out
    assert Path("results/junit.xml").exists()


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    targets = re.findall(r"\]\((?!http)([^)#]+)", page.read_text())
    assert [target for target in targets if not (page.parent / target).exists()] == []
