"""One open run per stock tool, far from ctxload, against a server that keeps all it is sent."""

import json
import re
import statistics
from collections import Counter
from datetime import UTC, datetime
from types import SimpleNamespace
from urllib.parse import parse_qsl, quote
from uuid import UUID

import polars as pl
import pytest

from ctxload_assets.serving import free_port, serving
from ctxload_assets.tailor.plan import URL_MARKS
from ctxload_tests.drivers.plans import Group, Step, annotated, build_plan
from ctxload_tests.drivers.servers import STALLED, Recorder
from ctxload_tests.drivers.tools import OWN_RESULTS, StockTool, each_driver, planned
from ctxload_tests.support import wait_for

SECRET = 'sesame "&/ 42'
TIMEOUT_S = 4
HOSTILE = "${__groovy(1+1)} ${x} {{count}} \"'`</x> \\ %s ž"
HOSTILE_URLS = [
    quote("/text/${__groovy(1+1)}/${x}?a=${__time()}&b=\"'</x>{{count}}", URL_MARKS),
    "/text/a%2Fb;c=1/$'()*,@!:?=&&x&y=a+b%20c=%FF?",
]
ANNOTATIONS = """
values:
  account: {csv: accounts.csv}
  color: [red, green]
  count: {counter: 5000000000}
  die: {random: [1, 6]}
  id: {uuid: true}
  visitor: {uuid: true, per: session}
  tomorrow: {date: +24h, format: "%Y-%m-%dT%H:%M:%S %s"}
  secret: {env: CONTRACT_SECRET}
  hostile: [HOSTILE]
hosts: {api.example.org: "FURTHER/base", gone.example.org: "NOWHERE"}
start:
  groups: [starting]
  steps: [{request: GET /start/1}, {request: POST /start/2, body: hello}]
endpoints:
  GET /values/{id}:
    path: {id: "{{count}}"}
    query: {user: "{{account.user}}", color: "{{color}}", die: "{{die}}", id: "{{id}}", date: "{{tomorrow}}"}
    headers: {X-Visitor: "{{visitor}}", X-Id: "{{id}}", X-Password: "{{account.password}}"}
  GET /page:
    headers: {X-Early: "{{csrf}}"}
    extract:
      csrf: {regex: '(?i)NAME="csrf" value="(?P<token>[^"]+)"'}
      word: {regex: 'žlu[^ ]+'}
      lines: {regex: '(?s)<b>(.*)</b>'}
      token: {header: x-token}
      absent: {regex: nowhere}
  GET /document:
    expect: 422
    extract: {long: {json: "$.items[1].id"}, name: {json: $.name}, flags: {json: $.flags}, gone: {json: $.a.b}}
  GET /cookie: {extract: {visit: {cookie: visit}}}
  GET /after: {headers: {Cookie: given=1}}
  POST /form:
    form: {csrf: "{{csrf}}", word: "{{word}}", token: "{{token}}", visit: "{{visit}}", hostile: "{{hostile}}"}
    headers: {X-Lines: "{{lines}}", X-Csrf: "{{csrf}}"}
  PUT /json:
    json: {id: "{{long | number}}", name: "{{name}}", flags: "{{flags}}", more: ["{{hostile}}", 1, true]}
  PATCH /raw: {body: "<a>{{hostile}}</a>", headers: {Content-Type: text/xml}}
  DELETE /raw: {}
  POST /needy: {form: {a: "{{absent}}{{gone}}"}}
  GET /secret: {query: {key: "{{secret}}"}, headers: {Authorization: "Bearer {{secret}}"}}
  GET /status/200: {expect: [201, 202]}
  GET /skipped: {skip: true}
"""


def once(*steps):
    return Group([[Step(step) if isinstance(step, str) else step for step in steps]], [1])


GROUPS = {
    "rising": Group([[Step("GET /rising")]], [0, 3, 10, 20, 30]),
    "falling": Group([[Step("GET /falling/a")], [Step("GET /falling/b")]], [5, 30, 20, 10, 3]),
    "thinking": Group([[Step("GET /think/1"), Step("GET /think/2", 700)]], [0, 3]),
    "under way": Group(
        [[Step(f"GET /under-way/{n}", 100) for n in range(3)]], [], running=[(-0.5, 0, 1, 0.4)]
    ),
    "starting": Group([[Step("GET /started")]], [2]),
    "stalling": Group([[Step("GET /stall")]], [0, STALLED // 2, STALLED // 2]),
    "values": Group([[Step("GET /values/1?kept=1&die=0", endpoint="GET /values/{id}")] * 2], [0, 10, 10]),
    "cookies": Group([[Step("GET /before"), Step("GET /cookie"), Step("GET /after")]], [0, 3, 3, 3]),
    "bodies": once("GET /page", "GET /document", "GET /cookie", "POST /form", "PUT /json", "PATCH /raw"),
    "methods": once("DELETE /raw", "HEAD /head", "OPTIONS /options"),
    "needy": once("GET /page", "GET /document", "POST /needy", "GET /goes-on"),
    "unsent": once(
        Step("POST /write", response_ms=600),
        "GET /skipped",
        Step("GET /other", host="other.example.org"),
        "GET /after-unsent",
    ),
    "statuses": once(
        *(f"GET /status/{status}" for status in (200, 302, 403, 500)), Step("GET /status/404", usual=(404,))
    ),
    "hosts": once(Step("GET /further?a=1", host="api.example.org"), "GET /main"),
    "secrets": once("GET /secret", Step("GET /secret", host="gone.example.org")),
    "malformed": once("GET /100%", "GET /after-malformed"),
    "silence": once("GET /silent", "GET /after-silence"),
    HOSTILE: once(
        *(Step(f"GET {url}", endpoint=f"GET /{HOSTILE}") for url in HOSTILE_URLS), "GET @slashless"
    ),
}


@pytest.fixture(scope="module", params=each_driver("replay"))
def run(request, tmp_path_factory):
    scratch, main, further = tmp_path_factory.mktemp("replay"), Recorder(), Recorder()
    (scratch / "accounts.csv").write_text("user,password\n" + "".join(f"u{n},p{n}\n" for n in range(1000)))
    with serving(main) as target, serving(further) as further_target:
        text = ANNOTATIONS.replace("FURTHER", further_target).replace(
            "NOWHERE", f"http://127.0.0.1:{free_port()}"
        )
        text = text.replace("HOSTILE", json.dumps(HOSTILE))
        plan = annotated(build_plan([-1, 0, 1, 2, 3, 4, 600], GROUPS), text, scratch)
        expected = planned(plan).filter(pl.lit(pl.Series(plan.requests.sent)).gather("request"))
        env = {"CONTRACT_SECRET": SECRET, "CTXLOAD_TIMEOUT_S": str(TIMEOUT_S)}
        with StockTool(request.param, plan, scratch, **env) as tool:
            process = tool.alone(target)
            wait_for(lambda: len(tool.rows()) >= len(expected) or process.poll() is not None, 90)
            assert process.poll() is None
            process.terminate()
            status = process.wait(30)
    zero, rows = tool.measured().zero, tool.rows()
    return SimpleNamespace(
        tool=tool, status=status, main=main, further=further, expected=expected, zero=zero, rows=rows
    )


def outcomes(run, group):
    return run.rows.filter(name=group).select("url", "status", "ok").rows()


def due_s(rows):
    return (rows["second"] - rows["late_ms"] / 1000).sort().to_list()


def test_a_stopped_run_keeps_a_row_for_every_request_so_far(run):
    assert Counter(run.rows["name", "request"].rows()) == Counter(run.expected["name", "request"].rows())
    assert run.status >= 0, "the signal killed the tool"
    assert "Traceback" not in run.tool.output


@pytest.mark.parametrize("group", ["rising", "falling"])
def test_groups_whose_curves_cross_each_follow_their_own(run, group):
    expected = run.expected.filter(name=group)["second"].to_list()
    assert due_s(run.rows.filter(name=group)) == pytest.approx(expected, abs=0.005)
    arrived = sorted(seen.time - run.zero for seen in run.main.seen if seen.url.startswith(f"/{group}"))
    delays = [arrival - due for arrival, due in zip(arrived, expected, strict=True)]
    assert min(delays) > -0.05
    assert statistics.median(delays) < 1


def test_the_warm_up_has_negative_seconds(run):
    assert sum(due < 0 for due in due_s(run.rows.filter(name="falling"))) == 5


def test_think_time_runs_from_the_previous_answer(run):
    for first, second in (
        rows.rows(named=True) for rows in run.rows.filter(name="thinking").partition_by("session")
    ):
        assert second["second"] - first["second"] - first["latency_ms"] / 1000 >= 0.695


def test_a_session_under_way_joins_at_its_next_step(run):
    rows = run.rows.filter(name="under way")
    assert rows["url"].to_list() == ["/under-way/1", "/under-way/2"]
    assert due_s(rows)[0] == pytest.approx(0.4, abs=0.005)


def test_start_steps_come_first_in_the_groups_that_have_them(run):
    sessions = run.rows.filter(name="starting").partition_by("session")
    assert [rows["url"].to_list() for rows in sessions] == [["/start/1", "/start/2", "/started"]] * 2
    assert [seen.body for seen in run.main.at("/start/2")] == ["hello"] * 2


def test_the_open_model_keeps_arriving_at_a_stalled_target_and_latencies_show_the_stall(run):
    arrived, rows = [seen.time for seen in run.main.at("/stall")], run.rows.filter(name="stalling")
    assert run.main.most_busy["/stall"] == STALLED
    assert rows["latency_ms"].max() / 1000 >= max(arrived) - min(arrived) - 0.05


def test_values_are_drawn_per_request_or_per_session(run):
    seen = [seen for seen in run.main.seen if seen.url.startswith("/values/")]
    queries = [dict(parse_qsl(one.url.partition("?")[2])) for one in seen]
    counts = {int(re.match(r"/values/(\d+)\?kept=1&", one.url)[1]) for one in seen}
    assert len(counts) == len(seen) == 40
    assert counts <= set(range(5_000_000_000, 5_000_000_200))
    assert {query["color"] for query in queries} == {"red", "green"}
    assert {"1"} != {query["die"] for query in queries} <= set("123456")
    assert len({UUID(query["id"]) for query in queries}) == 40
    assert [query["id"] for query in queries] == [one.headers["x-id"] for one in seen]
    sessions = Counter(
        (one.headers["x-visitor"], query["user"], one.headers["x-password"])
        for one, query in zip(seen, queries, strict=True)
    )
    assert list(sessions.values()) == [2] * 20
    assert len({user for _, user, password in sessions if user[1:] == password[1:]}) == 20


def test_dates_are_in_utc_from_now(run):
    seen = next(seen for seen in run.main.seen if seen.url.startswith("/values/"))
    text, epoch = dict(parse_qsl(seen.url))["date"].split()
    assert datetime.fromisoformat(text).replace(tzinfo=UTC).timestamp() == int(epoch)
    assert int(epoch) == pytest.approx(seen.time + 86_400, abs=10)


def test_extracted_values_reach_a_form(run):
    [seen] = run.main.at("/form")
    assert seen.headers["content-type"] == "application/x-www-form-urlencoded"
    assert dict(parse_qsl(seen.body)) == {
        "csrf": "a&b ${x}",
        "word": "žluťoučký",
        "token": "from header",
        "visit": seen.headers["cookie"].removeprefix("visit="),
        "hostile": HOSTILE,
    }
    assert seen.headers["x-csrf"] == "a&b ${x}"


def test_json_values_keep_their_digits_and_quotes(run):
    [seen] = run.main.at("/json")
    assert (seen.method, seen.headers["content-type"]) == ("PUT", "application/json")
    expected = {"id": 9007199254740993, "name": 'é"', "flags": "[true,null]", "more": [HOSTILE, 1, True]}
    assert json.loads(seen.body) == expected


def test_raw_bodies_and_other_methods_are_sent_as_they_are(run):
    assert {seen.method: seen.body for seen in run.main.at("/raw")} == {
        "PATCH": f"<a>{HOSTILE}</a>",
        "DELETE": "",
    }
    assert [seen.method for seen in run.main.at("/head") + run.main.at("/options")] == ["HEAD", "OPTIONS"]
    assert run.rows.filter(name="methods")["ok"].to_list() == [1, 1, 1]


def test_a_line_break_in_a_value_starts_no_header(run):
    [seen] = run.main.at("/form")
    assert seen.headers["x-lines"] == "one X-Injected: two"
    assert "x-injected" not in seen.headers


def test_a_missing_value_drops_a_header_but_fails_a_body_unsent(run):
    assert not any("x-early" in seen.headers for seen in run.main.at("/page"))
    assert outcomes(run, "needy")[2:] == [("/needy", 0, 0), ("/goes-on", 200, 1)]
    assert run.rows.filter(url="/needy")["latency_ms"].to_list() == [None]
    assert not run.main.at("/needy")


def test_each_session_has_fresh_cookies(run):
    assert [seen.headers.get("cookie") for seen in run.main.at("/before")] == [None] * 9
    cookies = {seen.headers["cookie"] for seen in run.main.at("/after")}
    assert len([text for text in cookies if text.startswith("given=1; visit=")]) == 9


def test_unsent_requests_take_their_time_and_reach_no_server(run):
    assert not {"/write", "/skipped", "/other"} & {seen.url for seen in run.main.seen + run.further.seen}
    expected = run.expected.filter(name="unsent")["second"].to_list()
    assert due_s(run.rows.filter(name="unsent")) == pytest.approx(expected, abs=0.005)


def test_statuses_are_right_if_expected_or_usual_and_redirects_are_not_followed(run):
    assert [row[1:] for row in outcomes(run, "statuses")] == [
        (200, 0),
        (302, 1),
        (403, 0),
        (500, 0),
        (404, 1),
    ]
    assert outcomes(run, "bodies")[1] == ("/document", 422, 1)
    assert not run.main.at("/followed")


def test_a_further_host_gets_only_its_own_requests(run):
    assert [seen.url for seen in run.further.seen] == ["/base/further?a=1"]
    assert len(run.main.at("/main")) == 1


def test_a_secret_reaches_the_target_and_no_file_even_when_a_request_fails(run):
    [seen] = run.main.at("/secret")
    assert dict(parse_qsl(seen.url.partition("?")[2])) == {"key": SECRET}
    assert seen.headers["authorization"] == f"Bearer {SECRET}"
    assert outcomes(run, "secrets") == [("/secret", 200, 1), ("/secret", 0, 0)]
    assert not [path for path in run.tool.folder.rglob("*.*") if b"sesame" in path.read_bytes()]


def test_a_silent_target_times_out_and_the_session_goes_on(run):
    assert outcomes(run, "silence") == [("/silent", 0, 0), ("/after-silence", 200, 1)]
    assert run.rows.filter(url="/silent")["latency_ms"].item() >= 1000 * TIMEOUT_S - 50
    assert len(run.main.at("/silent")) == 1


def test_a_url_that_a_tool_may_refuse_ends_nothing(run):
    assert outcomes(run, "malformed")[1] == ("/after-malformed", 200, 1)


def test_urls_from_logs_stay_text_and_cannot_change_the_host(run):
    assert [seen.url for seen in run.main.seen if seen.url.startswith("/text/")] == HOSTILE_URLS
    assert len(run.main.at("/@slashless")) == 1


def test_names_from_logs_stay_text_in_the_tools_own_results(run):
    assert "/${__groovy(1+1)} ${x} {{count}} " in (run.tool.folder / OWN_RESULTS[run.tool.driver]).read_text()
