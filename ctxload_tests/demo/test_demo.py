"""The demo, made once by its own command, and held against its ground truth."""

import filecmp
import json
import subprocess
import sys
from datetime import date, datetime
from pathlib import Path

import numpy as np
import polars as pl
import pytest

from ctxload_assets.actions.context import current_facets
from ctxload_assets.actions.evaluate import last_week_fidelity
from ctxload_assets.demo.making import TEMPLATE, demo_facets
from ctxload_assets.demo.traffic import week_of_traffic
from ctxload_assets.learning.history import History
from ctxload_assets.learning.snapshot import learned
from ctxload_assets.scenario.languages import parse_scenario
from ctxload_assets.settings import Project
from ctxload_assets.tailor.simulate import planned_requests
from ctxload_assets.tailor.tailoring import tailor
from ctxload_tests.support import browser_page

pytestmark = pytest.mark.xdist_group("demo")


@pytest.fixture(scope="module")
def demo(tmp_path_factory):
    folder = tmp_path_factory.mktemp("demo")
    done = subprocess.run(
        [sys.executable, "-m", "ctxload_assets", "demo", folder], capture_output=True, text=True, check=False
    )
    assert done.returncode == 0, done.stdout + done.stderr
    return Project.open(folder), Path(done.stdout.splitlines()[-1].removeprefix("Report: "))


def kinds_by_group(project, number):
    """A week's planted kinds against the learned groups. Sessions are matched by their start and first URL."""
    truth = week_of_traffic(number, demo_facets()).group_by("address").agg(pl.all().sort_by("second").first())
    week = list(learned(project).weeks.values())[number]
    steps = week["sessions"].table("steps").unique("session", keep="first", maintain_order=True)
    targets = week["sessions"].table("targets")
    requests = targets.select(pl.format("{} {}", "method", "url")).to_series().gather(steps["target"])
    found = week["intensity"].table("members").with_columns(second=steps["time"] // 1000, request=requests)
    joined = found.join(truth.unique(["second", "request"], keep="none"), ["second", "request"])
    assert len(joined) > 0.98 * len(truth)
    groups = (
        joined.filter(pl.col("group") >= 0)
        .group_by("group")
        .agg(pl.col("kind").mode().first(), purity=pl.col("kind").unique_counts().max() / pl.len())
    )
    return {group: (kind, purity) for group, kind, purity in groups.rows()}


def test_groups_recover_the_planted_kinds_and_keep_their_meaning(demo):
    early, before, after, last = (kinds_by_group(demo[0], number) for number in (1, 8, 9, 25))
    assert min(purity for week in (early, before, after, last) for _, purity in week.values()) >= 0.9
    kinds = [{group: kind for group, (kind, _) in week.items()} for week in (early, before, after, last)]
    assert set(kinds[0].values()) == {"browser", "searcher", "buyer", "reader", "price bot"}
    assert kinds[0] == kinds[1]
    assert kinds[2] == kinds[3] == kinds[0] | {len(kinds[0]): "app user"}


def test_a_flash_sale_is_played_at_its_rate_and_at_its_own_pace(demo):
    project, start = demo[0], datetime.fromisoformat("2025-02-21T18:00+01:00")
    scenario = parse_scenario(
        "timeframe: !timerange {from: 2025-02-21T18:00, duration: 2h}\naggregation: as-is", "sale"
    )
    plan = tailor(
        "sale",
        scenario,
        History.load(project, datetime(2025, 2, 14)),
        current_facets(project),
        forecaster="perfect",
    )[""].plan
    played = pl.concat(planned_requests(plan)).rename({"session": "address"})
    truth = week_of_traffic(6, demo_facets()).with_columns(pl.col("second") - start.timestamp())
    played, truth = (
        rows.filter(pl.col("second").is_between(0, 7200, closed="left")).sort("second")
        for rows in (played, truth)
    )
    rates = [np.bincount((rows["second"] // 600).cast(int)) for rows in (played, truth)]
    assert rates[0] == pytest.approx(rates[1], rel=0.1)
    paces = [rows.select(pl.col("second").diff().over("address").mean()).item() for rows in (played, truth)]
    assert paces[0] == pytest.approx(paces[1], rel=0.15)


def test_the_last_week_is_reproduced_from_the_weeks_before(demo):
    week, fidelity = last_week_fidelity(History.load(demo[0]))
    assert week == date(2025, 6, 30)
    assert max(fidelity.total_gap, fidelity.total_mix, fidelity.length_d) < 0.03


def test_the_run_logs_in_buys_and_passes(demo):
    outcome = json.loads(demo[1].with_name("result.json").read_text())
    assert (outcome["verdict"], outcome["total"]["errors"], outcome["unsent_share"]) == ("passed", 0, 0)
    assert any(row["requests"] for row in outcome["endpoints"] if row["endpoint"].startswith("POST"))


@pytest.mark.needs("chromium")
def test_the_report_draws_every_chart_without_the_network(demo):
    with browser_page() as page:
        problems = []
        page.on("pageerror", problems.append)
        page.on(
            "request",
            lambda request: request.url.startswith(("file:", "data:")) or problems.append(request.url),
        )
        page.goto(demo[1].as_uri())
        page.locator("summary").last.click()
        page.wait_for_selector("details[open]:last-of-type .sankey-node")
        assert (page.locator(".chart:has(.main-svg)").count(), problems) == (8, [])


def test_the_checkouts_data_folder_is_the_demo_project():
    names = [str(path.relative_to(TEMPLATE)) for path in TEMPLATE.rglob("*.*")]
    assert filecmp.cmpfiles(TEMPLATE, Path(__file__).parents[2] / "data", names, shallow=False) == (
        names,
        [],
        [],
    )
