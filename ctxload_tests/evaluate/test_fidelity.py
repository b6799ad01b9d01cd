import json
import subprocess
import sys
from dataclasses import asdict
from datetime import timedelta

import polars as pl
import pytest

from ctxload_assets.evaluate.fidelity import compare
from ctxload_tests.support import SHARED, at, learned_project, line, needs_shared, traffic


def rows(*requests):
    return pl.DataFrame(requests, ["second", "session", "endpoint"], orient="row")


def test_the_papers_metrics_on_two_minutes():
    real = rows((0, 1, "a"), (10, 1, "b"), (70, 2, "a"), (80, 3, "a"))
    test = rows((0, 1, "a"), (5, 1, "a"), (10, 1, "a"), (20, 1, "b"), (70, 2, "a"), (130, 3, "a"))
    assert asdict(compare(test, real, 120)) == pytest.approx(
        {
            "request_mix": (0.5**2 + 0.5**2) ** 0.5 / 2,
            "request_gap": (2 + 1) / 4,
            "hourly_gap": 1 / 4,
            "total_gap": 1 / 4,
            "total_mix": 0.05,
            "length_d": 0.5,
            "duration_d": 0.5,
            "length_d_normalized": 0.5 * (6 / 5) ** 0.5,
            "duration_d_normalized": 0.5 * (6 / 5) ** 0.5,
        }
    )


def test_a_servers_log_of_the_real_traffic_matches_it_and_past_weeks_are_backtested(ctxload, tmp_path):
    real = [(at(days=8), "first", "/"), *traffic(3, 400)]
    learned_project(tmp_path, real, forecast={"forecaster": "last-week"})
    (tmp_path / "s.yaml").write_text(
        "timeframe: !timerange {from: 2025-03-11, duration: P1D}\naggregation: as-is\ntest: {warm_up: 0s}"
    )
    ctxload("tailor", "s.yaml", "--out", "t")
    replayed = (
        line(time + timedelta(days=400), *rest) for time, *rest in real if at(days=8) <= time < at(days=9)
    )
    (tmp_path / "server.log").write_text("".join(replayed))
    assert set(
        json.loads(ctxload("evaluate", "--test", "t", "--log", "server.log", "--json").out)[
            "fidelity"
        ].values()
    ) == {0}
    said = ctxload("evaluate").out
    assert "Last week repeated" in said
    assert "in the week of 2025-03-17" in said


@needs_shared
def test_a_real_shops_week_is_reproduced_by_an_independent_score(ctxload, tmp_path):
    logs = sorted(SHARED.glob("data/shop/*.csv.gz"))
    ctxload("init", ".", "--logs", *logs)
    settings = tmp_path / "ctxload.yaml"
    settings.write_text(settings.read_text().replace("initial_weeks: 4", "initial_weeks: 2"))
    (tmp_path / "week.yaml").write_text(
        "timeframe: !timerange {from: 2021-01-11, duration: P1W}\naggregation: as-is"
    )
    ctxload("learn")
    ctxload("tailor", "week.yaml", "--out", "t", "--as-of", "2021-01-11", "--forecaster", "perfect")
    ctxload("simulate", "t", "--out", "sim.csv")
    scorer = [
        sys.executable,
        SHARED / "tools/score_fidelity.py",
        "sim.csv",
        *logs,
        "--from",
        "2021-01-11",
        "--to",
        "2021-01-18",
    ]
    score = json.loads(subprocess.run(scorer, capture_output=True, check=True).stdout)
    limits = {"request_gap": 0.03, "hourly_gap": 0.08, "mix": 0.04, "length": 0.03, "duration": 0.03}
    assert {name: figure for name, figure in score.items() if figure > limits[name]} == {}
