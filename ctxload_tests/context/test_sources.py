import json
import urllib.error
import urllib.request
from urllib.parse import urlencode

import pytest

from ctxload_assets.actions.context import add_facets, current_facets
from ctxload_assets.actions.forecast import store_forecast
from ctxload_assets.actions.tailor import tailor_test
from ctxload_assets.context import influx
from ctxload_assets.context.server import MAX_BODY_BYTES, context_app
from ctxload_assets.execute.metrics import read_metric
from ctxload_assets.learning.history import History
from ctxload_assets.scenario.languages import parse_scenario
from ctxload_assets.serving import free_port, serving
from ctxload_tests.support import (
    answers,
    at,
    learned_project,
    make_project,
    query,
    running,
    traffic,
    wait_for,
)

ODD = "heat\" FROM x; DROP DATABASE shop --'"
SECOND = int(at().timestamp())


def post(url, body, **headers):
    try:
        with urllib.request.urlopen(urllib.request.Request(url, body, headers), timeout=30) as answer:
            return answer.status, answer.read().decode()
    except urllib.error.HTTPError as error:
        return error.code, error.read().decode()


def test_facets_can_be_added_corrected_and_removed(ctxload, tmp_path):
    project = make_project(tmp_path)
    (tmp_path / "a.csv").write_text(
        "from,to,facet,value\n2025-03-01,2025-03-09,heat,1\n2025-03-01,2025-03-02,sale,yes\n"
    )
    (tmp_path / "b.csv").write_text("from,to,facet,value\n2025-03-03,2025-03-04,Heat,2\n")
    (tmp_path / "c.csv").write_text("from,to,facet,value\n2025-03-03,2025-03-04,heat,hot\n")
    assert ctxload("context", "add", "a.csv", "b.csv").out == "Stored heat (numeric), sale (boolean).\n"
    assert "has both numeric and string values" in ctxload("context", "add", "c.csv").err
    assert ctxload("context", "remove", "heat", "--from", "2025-03-05").status == 0
    assert ctxload("context", "remove", "sale").status == 0
    assert ctxload("context", "list").out.splitlines()[1:] == [
        "heat   numeric  2025-03-01 00:00  2025-03-05 00:00  1 to 2"
    ]
    assert query(project, "SELECT number FROM context") == [(1,), (2,), (1,)]


def test_records_are_taken_over_http_within_the_limits(tmp_path, ctxload):
    project, record = make_project(tmp_path), json.dumps({"time": "2025-03-04", "boolean": ["sale"]}).encode()
    with serving(context_app(lambda facets: add_facets(project, facets), "UTC", None)) as address:
        assert post(f"{address}/context", record, Origin="http://a.test")[0] == 403
        assert post(f"{address}/context", b" " * (MAX_BODY_BYTES + 1))[0] == 413
        assert post(f"{address}/context", b"{")[0] == 400
        assert current_facets(project).kinds == {}
        assert post(f"{address}/context", record) == (200, '{"facets":["sale"]}')
    assert current_facets(project).kinds == {"sale": "boolean"}
    with serving(context_app(lambda _: None, "UTC", "s3cret")) as address:
        assert [
            post(f"{address}/context", record, Authorization=f"Bearer {token}")[0]
            for token in ("x", "s3cret")
        ] == [401, 200]
    assert "needs a token" in ctxload("context", "serve", "--host", "example.invalid").err


@pytest.fixture(scope="module")
def influxdb(tmp_path_factory):
    folder, url = tmp_path_factory.mktemp("influx"), f"http://127.0.0.1:{free_port()}"
    (folder / "conf").write_text(
        f'reporting-enabled = false\nbind-address = "127.0.0.1:{free_port()}"\n[meta]\ndir = "{folder}/m"\n'
        f'[data]\ndir = "{folder}/d"\nwal-dir = "{folder}/w"\n[http]\nbind-address = "{url[7:]}"\nauth-enabled = true\n'
    )
    with running(["influxd", "-config", folder / "conf"], lambda: answers(f"{url}/ping")):
        for statement in ("CREATE USER ann WITH PASSWORD 'pw' WITH ALL PRIVILEGES", "CREATE DATABASE shop"):
            assert post(f"{url}/query?u=ann&p=pw", urlencode({"q": statement}).encode())[0] == 200
        odd = ODD.replace(" ", "\\ ")
        points = [
            f"weather,city={city} value={hour + more} {SECOND + 3600 * hour}"
            for hour in range(5)
            for city, more in (("a", 0), ("b", 50))
        ]
        points += [
            f"{odd} value=7 {SECOND}",
            *(f"load value=60 {SECOND - 3600 * hour}" for hour in range(1, 49)),
        ]
        points += [f'show value="quiz" {SECOND + 86_400 * days}' for days in (1, 9)]
        assert post(f"{url}/write?db=shop&precision=s&u=ann&p=pw", "\n".join(points).encode())[0] == 204
        yield {"url": url, "database": "shop", "token_env": "INFLUX_TOKEN"}


@pytest.mark.needs("influxd")
@pytest.mark.xdist_group("influxdb")
class TestInfluxdb:
    @pytest.fixture(autouse=True)
    def known_token(self, monkeypatch):
        monkeypatch.setenv("INFLUX_TOKEN", "ann:pw")

    def test_facets_history_and_metrics_are_read_page_by_page_and_names_stay_names(
        self, influxdb, tmp_path, monkeypatch
    ):
        monkeypatch.setattr(influx, "_PAGE", 20)
        context = {"influxdb": {"heat": {"measurement": "weather", "tags": {"city": "b"}}, "odd": ODD}}
        metrics = {"heat": {"influxdb": "SELECT max(value) FROM weather"}}
        project = learned_project(
            tmp_path,
            traffic(1, 20),
            influxdb=influxdb,
            context=context,
            history={"influxdb": "load"},
            metrics=metrics,
        )
        assert query(
            project, "SELECT facet, list(number ORDER BY start_time) FROM context GROUP BY 1 ORDER BY 1"
        ) == [*(("heat", [50, 51, 52, 53, 54]), ("odd", [7]))]
        assert History.load(project).intensity.total("requests")[: 48 * 60] == pytest.approx(1)
        assert read_metric(project.settings.metrics["heat"], project) == 54

    def test_a_cdl_measurement_that_is_not_stored_comes_from_influxdb(self, influxdb, tmp_path):
        project = learned_project(tmp_path, traffic(1, 50), influxdb=influxdb)
        text = "context: [{measurement: show, future: {value: quiz, time: 2025-03-11}}]\n"
        text += "forecast-options: {forecast-date: 2025-03-13, forecaster: last-week}"
        (overview,) = tailor_test(project, parse_scenario(text, "s"), tmp_path / "test").values()
        assert "the what-if has no effect" in overview["notes"][0]

    @pytest.mark.parametrize(
        ("change", "token", "measurement", "status", "message"),
        [
            ({"url": "http://127.0.0.1:{port}"}, "ann:pw", "weather", 3, "InfluxDB does not answer"),
            ({}, "ann:wrong", "weather", 2, "InfluxDB refused the token"),
            ({}, "", "weather", 2, "INFLUX_TOKEN is not set"),
            ({}, "ann:pw", "nothing", 2, "measurement 'nothing' has no values"),
            ({"database": "other"}, "ann:pw", "weather", 2, "database not found"),
        ],
    )
    def test_a_failure_is_named_and_leaves_the_context(
        self, change, token, measurement, status, message, influxdb, ctxload, tmp_path, monkeypatch
    ):
        project = learned_project(
            tmp_path, traffic(1, 5), influxdb=influxdb, context={"influxdb": {"heat": "load"}}
        )
        before = current_facets(project).rows
        server = influxdb | {key: value.format(port=free_port()) for key, value in change.items()}
        monkeypatch.setenv("INFLUX_TOKEN", token)
        make_project(tmp_path, influxdb=server, context={"influxdb": {"heat": measurement}})
        answer = ctxload("learn")
        assert (answer.status, message in answer.err) == (status, True)
        assert len(before) and current_facets(project).rows.equals(before)


@pytest.mark.needs("victoria-metrics")
def test_intensity_and_forecast_are_written_through_the_v2_api(tmp_path):
    url, rows = f"http://127.0.0.1:{free_port()}", traffic(1, 100)
    command = [
        "victoria-metrics",
        f"-storageDataPath={tmp_path}/vm",
        f"-httpListenAddr={url[7:]}",
        "-retentionPeriod=1200",
    ]
    settings = {
        "influxdb": {"url": url, "database": "shop"},
        "export_to_influxdb": True,
        "forecast": {"forecaster": "last-week"},
    }
    project = learned_project(tmp_path / "project", rows, **settings)

    def total(name):
        post(f"{url}/internal/force_flush", None)
        lines = post(f"{url}/api/v1/export", urlencode({"match[]": name, "start": 1}).encode())[
            1
        ].splitlines()
        return round(10 * sum(sum(json.loads(line)["values"]) for line in lines))

    with running(command, lambda: answers(f"{url}/health")):
        forecast = store_forecast(project, History.load(project))
        assert wait_for(lambda: total("ctxload_intensity_requests") == len(rows))
        assert wait_for(
            lambda: total("ctxload_forecast_requests") == round(10 * forecast["requests"].sum()) > 0
        )
    assert query(project, "SELECT count(*) FROM forecasts") == [(len(forecast),)]
