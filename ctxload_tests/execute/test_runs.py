"""Real Locust runs against the demo shop, through the command."""

import json
import signal
import subprocess
import sys
from xml.etree import ElementTree

import polars as pl
import pytest
import yaml

from ctxload_assets.actions.tailor import tailor_test
from ctxload_assets.demo.shop import shop_app
from ctxload_assets.execute.measurements import Measurements
from ctxload_assets.execute.metrics import Watch, read_metric
from ctxload_assets.execute.verdict import Ending, judge, load_outcome
from ctxload_assets.scenario.gates import Gate, parse_gate
from ctxload_assets.scenario.languages import parse_scenario
from ctxload_assets.serving import free_port, serving
from ctxload_assets.settings import Metric
from ctxload_assets.tailor.plan import load_plan
from ctxload_assets.tailor.simulate import count_planned
from ctxload_tests.support import answers, at, learned_project, line, running, wait_for

pytestmark = pytest.mark.xdist_group("runs")
# Takes the values from the environment, as a real deployment script would.
CONFIGURE = """
import os, pathlib, urllib.request as web
with open("applied", "a") as file:
    print(os.environ["CTXLOAD_WORKERS"], os.environ.get("CTXLOAD_NOTE", ""), file=file)
assert not pathlib.Path("broken-" + os.environ["CTXLOAD_WORKERS"]).exists()
web.urlopen(web.Request(f"{os.environ['CTXLOAD_TARGET']}/admin/workers/{os.environ['CTXLOAD_WORKERS']}", method="PUT"))
"""


@pytest.fixture(scope="module")
def shop():
    with serving(shop_app(workers=4)) as address:
        yield address


@pytest.fixture(scope="module")
def project(tmp_path_factory, shop):
    """Ten searches a second, in sessions of two."""
    lines = [
        line(at(seconds=n // 5 + step), f"c{n}", "/search?q=hats") for n in range(900) for step in (0, 1)
    ]
    metrics = {
        "Queue Length": {"url": f"{shop}/metrics/queue"},
        "cost": {"command": [sys.executable, "-c", "print(2)"]},
    }
    metrics["gone"] = {"url": f"{shop}/metrics/none"}
    folder = tmp_path_factory.mktemp("project")
    return learned_project(
        folder, {"a": "".join(lines)}, metrics=metrics, configure=[sys.executable, "-c", CONFIGURE]
    )


@pytest.fixture
def make_test(project, tmp_path, monkeypatch, ctxload):
    monkeypatch.setenv("CTXLOAD_PROJECT", str(project.folder))

    def make(text=None, **test):
        lctl = {
            "timeframe": {"timerange": {"from": "2025-03-03T00:01", "duration": "1m"}},
            "aggregation": "average",
        }
        text = text or yaml.safe_dump(lctl | {"test": {"duration": "2s", "warm_up": "0s", **test}})
        tailor_test(project, parse_scenario(text, "searches"), tmp_path / "test")
        return tmp_path / "test"

    return make


def test_gates_are_judged_and_a_failed_one_is_exit_status_1(make_test, ctxload, shop, tmp_path):
    passing = [
        "p95 < 20s",
        "errors < 1%",
        "throughput of GET /search > 5/s",
        "maximum cost <= 2",
        "final queue length < 99",
    ]
    answer = ctxload("run", make_test(gates=passing), "--target", shop, "--out", "first")
    assert (answer.status, load_outcome(tmp_path / "first").verdict) == (0, "passed")

    test = make_test(gates=["median latency < 1ms", "gone < 1", "errors < 1"])
    answer = ctxload("run", test, "--target", shop, "--scale", "2", "--compare", "first", "--out", "second")
    outcome = load_outcome(tmp_path / "second")
    assert (answer.status, [gate.passed for gate in outcome.gates]) == (1, [False, False, True])
    assert outcome.gates[1].said == "no data: HTTP Error 404: Not Found"
    assert (outcome.total.planned, "95% earlier" in answer.out) == (pytest.approx(40, abs=4), True)
    failures = ElementTree.parse(tmp_path / "second/junit.xml").findall(".//testcase[failure]")
    assert [case.get("name") for case in failures] == ["median latency < 1ms", "gone < 1"]
    fidelity = json.loads(ctxload("evaluate", "--test", test, "--run", "second", "--json").out)["fidelity"]
    assert (fidelity["total_gap"], fidelity["total_mix"]) == (pytest.approx(1, abs=0.4), 0)


def test_a_break_condition_ends_the_run(make_test, ctxload, shop, tmp_path):
    assert (
        ctxload("run", make_test(duration="5m", break_if="cost > 1"), "--target", shop, "--out", "run").status
        == 1
    )
    assert load_outcome(tmp_path / "run").seconds < 60


def test_ctrl_c_keeps_the_results_so_far(make_test, shop, tmp_path):
    command = [
        sys.executable,
        "-m",
        "ctxload_assets",
        "run",
        make_test(duration="5m"),
        "--target",
        shop,
        "--out",
        tmp_path / "run",
    ]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        wait_for(lambda: any(path.stat().st_size > 300 for path in tmp_path.glob("run/results/*.csv")))
        process.send_signal(signal.SIGINT)
        assert "Stopped early" in process.communicate(timeout=60)[0]
    assert (process.returncode, load_outcome(tmp_path / "run").total.requests > 3) == (3, True)
    assert (tmp_path / "run/report.html").exists()


def test_a_dry_run_shows_each_request_and_answer_but_no_secret(
    make_test, ctxload, shop, project, monkeypatch
):
    (project.folder / "annotations.yaml").write_text(
        "values: {key: {env: SHOP_KEY}}\nall: {query: {q: '{{key}}'}}"
    )
    try:
        test = make_test()
    finally:
        (project.folder / "annotations.yaml").unlink()
    assert "SHOP_KEY is not set" in ctxload("run", test, "--target", shop, "--dry-run").err
    monkeypatch.setenv("SHOP_KEY", "hunter2")
    answer = ctxload("run", test, "--target", shop, "--dry-run")
    assert (answer.status, answer.out.count("GET /search?q=***  ->  200"), "hunter2" in answer.out) == (
        0,
        2,
        False,
    )


@pytest.mark.parametrize(
    ("gates", "options", "message"),
    [
        (["maximum cots < 1"], [], "unknown metric 'cots'. Did you mean 'cost'?"),
        (["p95 of GET /serch < 1s"], [], "Did you mean 'GET /search'?"),
        ([], ["--driver", "locost"], "Did you mean 'locust'?"),
        ([], ["--target", "localhost"], "is not an HTTP address"),
        ([], [], "cannot connect"),
    ],
)
def test_a_run_that_cannot_work_is_refused_before_any_load(gates, options, message, make_test, ctxload):
    test = make_test(gates=gates)
    answer = ctxload("run", test, "--target", f"http://127.0.0.1:{free_port()}", *options)
    assert (answer.status, message in answer.err, (test / "runs").exists()) == (2, True, False)


def test_an_exploration_finds_the_worker_counts_that_pass_and_resumes(make_test, ctxload, project):
    test = make_test(
        'GIVEN 2025/03/03 0:01 AND the number of users set to the average increased by 600% AND the note is "$(id);x"\n'
        "WHEN varying the workers among (1, 8) THEN run each experiment for 3 seconds AND ensure the latency is below 700 ms"
    )
    (project.folder / "broken-8").touch()
    with serving(shop_app()) as address:
        assert "could not apply" in ctxload("run", test, "--target", address).err
        (project.folder / "broken-8").unlink()
        answer = ctxload("run", test, "--target", address)
    assert (project.folder / "applied").read_text().splitlines() == ["1 $(id);x", "8 $(id);x", "8 $(id);x"]
    assert [load_outcome(folder).verdict for folder in sorted(test.glob("runs/*/00?"))] == [
        "failed",
        "passed",
    ]
    assert (answer.status, "1 of 2 configurations pass" in answer.out) == (1, True)
    goal = yaml.safe_load((test / "benchflow.yaml").read_text())["configuration"]["goal"]
    assert (goal["type"], goal["exploration_space"][project.folder.name]["environment"]["WORKERS"]) == (
        "exhaustive_exploration",
        ["1", "8"],
    )


class TestVerdicts:
    """Ten requests in five seconds, with latencies of 10 to 100 ms; the last two fail."""

    @pytest.fixture
    def measured(self, make_test, tmp_path):
        def make(late_ms=0, gates=()):
            rows = [f"{n / 2},{n},0,0,200,{10 * (n + 1)},{late_ms},{int(n < 8)}\n" for n in range(10)]
            (tmp_path / "0.csv").write_text(
                "".join(["1000,0,0,-1,0,0,0,1\n-1,0,0,0,500,9999,0,0\n", *rows, "4.9,1,"])
            )
            watch = Watch(Metric(url="http://127.0.0.1/"), [(999, 50), (1001, 3), (1002, 1), (1004, 2)])
            found = Measurements(load_plan(make_test(gates=list(gates))), tmp_path, {"queue": watch})
            found.catch_up()
            return found

        return make

    def test_each_statistic_leaves_out_the_warm_up(self, measured):
        expected = {
            "p90 < 1s": 0.09,
            "latency < 1s": 0.055,
            "maximum latency < 1s": 0.1,
            "errors < 1%": 0.2,
            "errors < 1": 2,
            "max errors < 1%": 1,
            "throughput > 1/s": 2,
            "sum queue < 1": 6,
            "final queue < 1": 2,
            "minimum queue < 1": 1,
        }
        found = measured()
        assert {text: found.value(Gate(**parse_gate(text)), 5) for text in expected} == pytest.approx(
            expected
        )

    def test_a_generator_that_fell_behind_makes_the_run_invalid(self, measured):
        found = measured(late_ms=900, gates=["p95 < 1s"])
        outcome = judge(found, count_planned(found.plan, 1), Ending(5), "locust", "")
        assert (outcome.verdict, outcome.status) == ("invalid", 3)

    def test_no_gate_passes_if_over_5_percent_is_unsent_unless_it_is_skipped_by_name(self, measured):
        found = measured(gates=["p95 < 1s"])
        planned = pl.DataFrame({"endpoint": [1, 0], "sent": [True, False], "requests": [94, 6]})
        assert judge(found, planned, Ending(5), "locust", "").verdict == "failed"
        found.plan = found.plan.model_copy(update={"skipped": [0]})
        assert judge(found, planned, Ending(5), "locust", "").verdict == "passed"


@pytest.mark.needs("prometheus")
def test_a_metric_comes_from_prometheus(tmp_path, project):
    url = f"http://127.0.0.1:{free_port()}"
    (tmp_path / "empty.yml").write_text("{}")
    command = [
        "prometheus",
        f"--config.file={tmp_path}/empty.yml",
        f"--storage.tsdb.path={tmp_path}/data",
        f"--web.listen-address={url[7:]}",
    ]

    def read(query):
        return read_metric(Metric(prometheus={"url": url, "query": query}), project)

    with running(command, lambda: answers(f"{url}/-/ready")):
        assert (read("vector(0.25)"), read("1 + 2")) == (0.25, 3)
        with pytest.raises(ValueError, match="0 series"):
            read("no_such_series")
