import itertools
import random

import polars as pl
import pytest

from ctxload_assets.actions.learn import learn
from ctxload_assets.learning.snapshot import learned
from ctxload_tests.support import at, learned_project, line, make_project


def sessions_of(project):
    """Each session as the sorted times of its requests, in seconds from the first Monday."""
    found = []
    for result in learned(project).stage("sessions"):
        steps = result.table("steps").with_columns(pl.col("time") // 1000 - int(at().timestamp()))
        found += steps.group_by("session").agg("time")["time"].to_list()
    return sorted(found)


def test_a_gap_of_over_30_minutes_or_another_agent_starts_a_session(tmp_path):
    text = "".join(line(at(seconds=second)) for second in (0, 1800, 3601)) + line(
        at(seconds=5), agent="Other"
    )
    assert sessions_of(learned_project(tmp_path, {"a": text})) == [[0, 1800], [5], [3601]]


@pytest.mark.parametrize("seed", range(3))
def test_sessions_around_a_weeks_edge_equal_a_plain_pass_over_all_requests(seed, tmp_path):
    rng, rows, expected = random.Random(seed), [], []
    for client in range(40):
        gaps = rng.choices([0, 40, 900, 1800, 1801, 5000], k=rng.randint(0, 5))
        seconds = list(itertools.accumulate(gaps, initial=604_800 + rng.randint(-9000, 3000)))
        rows += [(at(seconds=second), f"client{client}", "/") for second in seconds]
        for before, second in zip([-(10**6), *seconds], seconds, strict=False):
            expected += [[]] if second - before > 1800 else []
            expected[-1].append(second)
    rng.shuffle(rows)
    assert sessions_of(learned_project(tmp_path, rows)) == sorted(expected)


def test_a_poller_is_cut_into_bounded_pieces_that_hold_each_request_once(tmp_path):
    seconds = list(range(500_000, 700_000, 600))
    pieces = sessions_of(
        learned_project(tmp_path, [(at(seconds=second), "bot", "/poll") for second in seconds])
    )
    assert [second for piece in pieces for second in piece] == seconds
    assert 2 * 3600 < max(piece[-1] - piece[0] for piece in pieces) <= 6 * 3600


def test_the_request_before_a_cookie_is_set_joins_its_session(tmp_path):
    rows = [(0, "1.1.1.1", ""), (9, "1.1.1.1", "s1"), (20, "2.2.2.2", "s1"), (30, "3.3.3.3", "")]
    text = "time,ip,session,url\n" + "".join(
        f"{at(seconds=t).isoformat()},{ip},{id},/\n" for t, ip, id in rows
    )
    assert sessions_of(learned_project(tmp_path, {"a.csv": text})) == [[0, 9, 20], [30]]


def test_think_time_starts_when_the_response_ends(tmp_path):
    text = "time,client,url,duration_ms\n2025-03-03T10:00:00Z,a,/a,4000\n2025-03-03T10:00:10Z,a,/b,500\n"
    week = learned(learned_project(tmp_path, {"a.csv": text})).stage("intensity")[0]
    assert week.table("think_times")["total_ms"].to_list() == [6000]
    assert week.table("summary")["total_ms"].to_list() == [10_500]


def test_what_is_no_load_is_excluded_and_counted_by_reason(tmp_path):
    lines = [
        line(at(), url="/"),
        line(at(), url="/a.CSS?v=1"),
        line(at(), url="/healthz"),
        line(at(), agent="kube-probe/1"),
    ]
    lines += [
        line(at(), url="/wp-login.php", status=404),
        line(at(), url="/admin/x"),
        line(at(), method="OPTIONS"),
    ]
    lines += [line(at(), url="http://other.test/"), line(at(), agent="Our-Crawler")]
    lines += [line(at(seconds=second), url="/gone", status=404) for second in range(5)]
    rules = {"paths": "/admin/*", "methods": "options", "agents": "our-crawler"}
    status = learn(make_project(tmp_path, {"a": "".join(lines)}, exclude=rules, hosts={"main": "shop.test"}))
    assert status["lines"] == {"read": 14, "kept": 6, "excluded": 8, "rejected": 0}
    once = dict.fromkeys(["static file", "probe", "path rule", "method rule", "other host", "agent rule"], 1)
    assert status["excluded"] == once | {"health check": 2}
