"""One closed run per stock tool, split between two load generators by the tool's own means."""

from types import SimpleNamespace

import pytest

from ctxload_assets.serving import serving
from ctxload_tests.drivers.plans import Group, Step, annotated, build_plan
from ctxload_tests.drivers.servers import Recorder
from ctxload_tests.drivers.tools import StockTool, each_driver

END_S = 4
ANNOTATIONS = """
values: {count: {counter: 1}, account: {csv: accounts.csv}}
endpoints: {GET /quick: {headers: {X-Count: "{{count}}", X-User: "{{account.user}}"}}}
"""
GROUPS = {
    "quick": Group([[Step("GET /quick")]], [12, 13], 50, running=[(-0.9, 0, 0, -0.5)] * 5),
    "one": Group([[Step("GET /slow/one")]], [40], 1),
    "three": Group([[Step("GET /slow/three")]], [60], 3),
    "growing": Group([[Step("GET /slow/growing")]], [40, 40], [1, 4, 4]),
    "thinking": Group([[Step("GET /first"), Step("GET /too-late", 60_000)]], [10], 2),
}


@pytest.fixture(scope="module", params=each_driver("distributed"))
def run(request, tmp_path_factory):
    scratch, server = tmp_path_factory.mktemp("distributed"), Recorder()
    (scratch / "accounts.csv").write_text("user\n" + "".join(f"u{n}\n" for n in range(1000)))
    plan = annotated(build_plan([-1, 0, 0.5, END_S], GROUPS, "closed"), ANNOTATIONS, scratch)
    with serving(server) as target, StockTool(request.param, plan, scratch) as tool:
        statuses = [process.wait(120) for process in tool.distributed(target)]
    return SimpleNamespace(tool=tool, server=server, statuses=statuses, rows=tool.rows())


def test_the_tool_ends_by_itself_with_a_row_for_each_request(run):
    assert set(run.statuses) == {0}
    assert len(run.rows) == len(run.server.seen)


def test_generators_split_the_load_and_do_not_multiply_it(run):
    assert len(run.server.at("/quick")) == 12 + 13 + 5
    files = list((run.tool.folder / "results").iterdir())
    assert len(files) == 2
    assert all(len(file.read_text().splitlines()) > 10 for file in files)


def test_generators_never_share_a_counter_value_an_account_or_a_session_number(run):
    for header in ("x-count", "x-user"):
        assert len({seen.headers[header] for seen in run.server.at("/quick")}) == 30
    assert run.rows["session"].is_unique().all()


@pytest.mark.parametrize(("group", "users"), [("one", 1), ("three", 3), ("growing", 4)])
def test_the_closed_model_waits_for_a_slow_target(run, group, users):
    assert run.server.most_busy[f"/slow/{group}"] == users
    # Each answer takes half a second.
    assert users < len(run.server.at(f"/slow/{group}")) <= users * 2 * (1 + END_S)


def test_waiting_for_a_free_user_is_not_lateness(run):
    assert run.rows.filter(name="three")["late_ms"].median() < 500


def test_a_user_who_thinks_past_the_end_sends_nothing_more_and_frees_no_place(run):
    assert len(run.server.at("/first")) == 2
    assert not run.server.at("/too-late")
    assert run.rows["second"].max() <= END_S + 0.1
