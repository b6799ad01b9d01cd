"""`run_plan` with each driver, against the demo shop behind nginx."""

import re
from collections import Counter
from pathlib import Path
from types import SimpleNamespace
from urllib.request import urlopen

import pytest

from ctxload_assets import demo
from ctxload_assets.actions.tailor import write_plan
from ctxload_assets.demo.shop import shop_app
from ctxload_assets.execute.running import run_plan
from ctxload_assets.execute.setup import Setup
from ctxload_assets.serving import serving
from ctxload_tests.drivers.plans import Group, Step, annotated, build_plan
from ctxload_tests.drivers.servers import nginx
from ctxload_tests.drivers.tools import QUICK_JVM, each_driver, planned
from ctxload_tests.support import learned_project, query

pytestmark = pytest.mark.needs("nginx")
DEMO = Path(demo.__file__).with_name("project")
PURCHASE = ["GET /login", "POST /login", "POST /basket", "POST /checkout"]


def product(number):
    return Step(f"GET /product/{number}", 30, "GET /product/{id}")


GROUPS = {
    "browsers": Group([[Step("GET /"), product(n), product(n + 50)] for n in range(1, 20)], [5, 20, 10]),
    "searchers": Group([[Step("GET /search?q=no"), product(7)], [Step("GET /search?q=1")]], [2, 6, 14]),
    "buyers": Group(
        [[product(3), *(Step(request, 30) for request in PURCHASE)]], [2, 8, 4], running=[(-0.5, 0, 3, 0.1)]
    ),
}


@pytest.fixture(scope="module", params=each_driver("shop"))
def run(request, tmp_path_factory):
    scratch = tmp_path_factory.mktemp("shop")
    # All sessions come from one address, so only the user agent can tell them apart in the log.
    text = (DEMO / "annotations.yaml").read_text()
    text = text.replace("\nvalues:\n", "\nvalues:\n  visitor: {uuid: true, per: session}\n")
    text = text.replace("\nall:\n", '\nall:\n  headers: {User-Agent: "Browser/{{visitor}}"}\n')
    # The last step is quiet, so that sessions end in time on a busy machine too.
    plan = annotated(build_plan([-1, 0, 0.5, 1, 4], GROUPS), text, DEMO)
    write_plan(plan, scratch)
    (scratch / "run").mkdir()
    with serving(shop_app(8)) as shop, nginx(scratch, shop) as target, pytest.MonkeyPatch.context() as patch:
        patch.setenv("JVM_ARGS", QUICK_JVM["JVM_ARGS"])
        done = run_plan(plan, Setup(scratch, target, request.param, workers=2), scratch / "run")
        with urlopen(f"{shop}/metrics/orders") as answer:
            orders = float(answer.read())
    print((scratch / "run" / "driver.log").read_text())
    return SimpleNamespace(plan=plan, done=done, orders=orders, log=(scratch / "access.log").read_text())


def by_group_and_endpoint(rows, plan):
    return Counter(
        (group, plan.endpoints[plan.requests.endpoint[at]]) for group, at in rows["group", "request"].rows()
    )


def planned_mix(plan):
    return Counter(plan.endpoints[plan.requests.endpoint[at]] for at in planned(plan)["request"])


def test_the_driver_finishes_the_test(run):
    assert not [reason for reason in run.done.outcome.reasons if "fell behind" not in reason]
    assert run.done.outcome.seconds == run.plan.end_s


def test_login_with_csrf_and_checkout_succeed(run):
    assert run.done.measurements.rows["ok"].min() == 1
    assert run.orders == run.log.count('"POST /checkout HTTP/1.1" 201') == 2 + 8 + 4 + 1


def test_requests_per_group_and_endpoint_are_within_5_percent_of_the_plan(run):
    sent = by_group_and_endpoint(run.done.measurements.rows, run.plan)
    assert sent == pytest.approx(by_group_and_endpoint(planned(run.plan), run.plan), rel=0.05)
    logged = Counter(re.sub(r"\d+", "{id}", line) for line in re.findall(r'] "(\w+ [^ ?]+)', run.log))
    assert logged == pytest.approx(planned_mix(run.plan), rel=0.05)


def test_learning_from_the_nginx_log_gives_back_the_plans_mix(run, tmp_path):
    project = learned_project(tmp_path, {"access.log": run.log})
    learned = dict(
        query(project, "SELECT method || ' ' || template, requests FROM endpoints WHERE requests > 0")
    )
    assert learned == pytest.approx(planned_mix(run.plan), rel=0.05)
    [(sessions,)] = query(project, "SELECT sum(sessions) FROM weeks")
    assert sessions == pytest.approx(planned(run.plan)["session"].n_unique(), rel=0.05)
