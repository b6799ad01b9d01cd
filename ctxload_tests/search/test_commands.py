"""Both commands with the real driver, against servers on loopback."""

import json
from random import Random

import numpy as np
import pytest
from starlette.responses import PlainTextResponse

from ctxload_assets.actions.tailor import write_plan
from ctxload_assets.demo.shop import shop_app
from ctxload_assets.execute.setup import Setup
from ctxload_assets.search.budget import Budget, Halted
from ctxload_assets.search.hunt.inputs import plan_inputs
from ctxload_assets.search.hunt.scripts import LivePlayer, Scripting
from ctxload_assets.search.stress.classes import group_classes, peak_requests
from ctxload_assets.search.stress.probe import LiveProber
from ctxload_assets.serving import serving
from ctxload_assets.settings import Project
from ctxload_assets.tailor.plan import load_plan
from ctxload_tests.search.support import plan_of

SEARCHING = plan_of({"search": [["/search?q=hats", "/search?q=bags", "POST /checkout"]]}, sessions=60)


@pytest.fixture
def shop(tmp_path):
    with serving(shop_app()) as target:
        metrics = {name: {"url": f"{target}/metrics/{name}"} for name in ("app", "workers", "absent")}
        (tmp_path / "ctxload.yaml").write_text(json.dumps({"metrics": metrics}))
        write_plan(SEARCHING, tmp_path / "test")
        yield target


def test_stress_loads_the_shop_and_writes_a_test_that_reproduces_it(ctxload, shop, tmp_path):
    options = ("--resource", "app", "--utilization", 0.3, "--duration", "2s", "--warm-up", "1s")
    answer = ctxload("stress", "test", "--target", shop, "--out", "found", *options)
    found = json.loads((tmp_path / "found" / "findings.json").read_text())
    (mix,) = found["mixes"]
    # Runs this short on a busy machine may miss the 5%, and then the status says so.
    assert answer.status == (0 if mix["reached"] else 3)
    assert (mix["resource"], mix["mix"]) == ("app", {"0 search": 1})
    assert mix["measured"] == pytest.approx(0.3, rel=0.5)
    # A user thinks for 4 s in a session that sends two requests.
    assert mix["users"] == pytest.approx(2 * mix["requests_per_s"], rel=0.3)
    assert load_plan(tmp_path / "found" / "test").groups[0].users[-1] == pytest.approx(mix["users"], abs=0.01)
    assert "Worst mixes of small" in (tmp_path / "found" / "report.html").read_text()


@pytest.mark.parametrize(
    ("metric", "said"),
    [
        ("apq", "Did you mean 'app'"),
        ("absent", "cannot be read"),
        ("workers", "from 0 to 1"),
        ("latency", "not a util"),
    ],
)
def test_a_useless_metric_is_refused_before_any_load(ctxload, shop, tmp_path, metric, said):
    answer = ctxload(
        "stress", "test", "--target", shop, "--resource", metric, "--utilization", 0.5, "--out", "found"
    )
    assert (answer.status, said in answer.err) == (2, True)
    assert not (tmp_path / "found").exists()


def test_a_folder_with_other_files_is_left_alone(ctxload, shop):
    answer = ctxload("hunt", "test", "--target", shop, "--out", "test")
    assert (answer.status, "not ctxload's output" in answer.err) == (2, True)


def test_hunt_finds_the_shops_query_per_item(ctxload, shop, tmp_path):
    urls = [f"/category/hats?sort={sort}&size=48" for sort in ("new", "price", "name", "rating")]
    urls += ["/", "/blog", "/login", *(f"/product/{number}" for number in range(1, 15))]
    write_plan(plan_of({"browse": [urls]}, ["/product/{id}"]), tmp_path / "test")
    answer = ctxload("hunt", "test", "--target", shop, "--requests", 120, "--out", "found")
    found = json.loads((tmp_path / "found" / "findings.json").read_text())
    assert answer.status == 0
    assert found["slow_inputs"] == [urls[3]]
    assert found["rules"] == ["endpoint=GET /category/hats and sort=rating"]
    assert found["methods"][0] == "load_rating"
    assert found["requests"] <= 120
    assert set(load_plan(tmp_path / "found" / "test").requests.url) == {urls[3]}


def test_hunt_sends_trace_ids_and_halts_when_the_target_only_fails(tmp_path):
    seen = []

    async def failing_soon(scope, receive, send):
        if scope["type"] == "http":
            seen.append(dict(scope["headers"])[b"traceparent"].decode().split("-")[1])
            await PlainTextResponse("", 200 if len(seen) <= 3 else 503)(scope, receive, send)

    write_plan(SEARCHING, tmp_path)
    inputs, answers = plan_inputs(SEARCHING, Random(0)), []
    with serving(failing_soon) as target, pytest.raises(Halted, match="in a row got status 503"):
        player = LivePlayer(Scripting(SEARCHING, inputs), Setup(tmp_path, target), Budget(300), tracing=True)
        for answer in player.play(inputs * 30, 60):
            answers.append(answer.trace)
    assert answers == seen[:3]
    assert len(set(seen)) == len(seen)


def test_stress_halts_when_the_target_is_gone(shop, tmp_path):
    with serving(shop_app()) as gone:
        pass
    setup = Setup(tmp_path / "test", gone, project=Project.open(tmp_path))
    prober = LiveProber(
        group_classes(SEARCHING, peak_requests(SEARCHING)), ["app"], setup, tmp_path, 0, Budget(300)
    )
    with pytest.raises(Halted, match="the target has gone down"):
        prober.run(np.array([1.0]), 2)
