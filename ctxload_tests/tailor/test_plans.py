import random
import uuid
from datetime import timedelta

import numpy as np
import polars as pl
import pytest

from ctxload_assets.actions.annotate import draft_annotations
from ctxload_assets.errors import InputError
from ctxload_assets.tailor import simulate
from ctxload_assets.tailor.simulate import count_planned, planned_requests
from ctxload_assets.tailor.variants import scaled
from ctxload_tests.support import at, learned_project, line, traffic

DAY = "timeframe: !timerange {from: 2025-03-04, duration: P1D}\naggregation: as-is\n"
STEADY = "timeframe: !timerange {from: 2025-03-03, duration: P1W}\naggregation: average\n"


def measured(test):
    return pl.concat(planned_requests(test.plan)).filter(pl.col("second") >= 0)


def test_sessions_have_the_learned_paths_lengths_and_think_times(tmp_path, tailored):
    journeys = [[("/", 0), ("/a", 7), ("/a", 7), ("/a", 30)], [("/", 0), ("/a", 2)]]
    rows = [
        (at(minutes=3 * n, seconds=sum(wait for _, wait in journeys[n % 2][: step + 1])), f"c{n}", url)
        for n in range(3000)
        for step, (url, _) in enumerate(journeys[n % 2])
    ]
    test = tailored(learned_project(tmp_path / "p", rows, groups={"k": 2, "initial_weeks": 1}), DAY)
    sessions = test.simulated.group_by("session").agg(
        "url", pl.col("time").diff().dt.total_seconds().fill_null(0)
    )
    played = [list(zip(urls, waits, strict=True)) for _, urls, waits in sessions.rows()]
    assert [played.count(journey) for journey in journeys] == pytest.approx([240, 240], abs=4)


def test_the_same_seed_gives_the_same_plan_and_another_seed_another(tmp_path, tailored):
    project = learned_project(tmp_path / "p", traffic(1, 500))
    first, again, other = (tailored(project, DAY, seed=seed).plan for seed in (1, 1, 2))
    assert first == again
    assert first.groups != other.groups


def test_requests_are_delivered_although_a_few_scrapers_make_most_of_them(tmp_path, tailored):
    rng, rows = random.Random(0), traffic(1, 1500, journeys={"visit": ["/", "/item"]})
    for scraper in range(25):
        start = at(seconds=rng.randrange(590_000))
        rows += [
            (start + timedelta(seconds=3 * n), f"s{scraper}", "/item")
            for n in range(int(rng.paretovariate(1) * 100) % 3000)
        ]
    project = learned_project(tmp_path / "p", rows, groups={"k": 1, "initial_weeks": 1})
    week = STEADY.replace("average", "as-is")
    assert [len(measured(tailored(project, week, seed=seed))) for seed in range(3)] == pytest.approx(
        [len(rows)] * 3, rel=0.03
    )


@pytest.mark.parametrize("model", ["open", "closed"])
def test_load_is_at_its_level_from_the_first_second_even_if_sessions_outlast_the_test(
    model, tmp_path, tailored
):
    rows = [
        (at(minutes=20 * n, seconds=100 * step), f"c{n}", "/poll") for n in range(500) for step in range(37)
    ]
    more = f"adjustments: !users-set {{total: 600}}\ntest: {{duration: 10m, warm_up: 5s, model: {model}}}"
    test = tailored(learned_project(tmp_path / "p", rows), STEADY + more)
    assert np.bincount((measured(test)["second"] // 120).cast(int)) == pytest.approx(
        600 * 37 / 3600 * 120, rel=0.15
    )
    assert sum(group.users[0] for group in test.plan.groups) == pytest.approx(600, rel=0.1)
    assert pl.concat(planned_requests(test.plan))["second"].min() >= -5.001
    assert count_planned(scaled(test.plan, 0.1), 600)["requests"].sum() == pytest.approx(
        len(measured(test)) / 10, rel=0.1
    )


def test_a_simulation_is_the_same_in_any_number_of_chunks(tmp_path, tailored, monkeypatch):
    test = tailored(learned_project(tmp_path / "p", traffic(1, 2000), timezone="Asia/Kathmandu"), DAY)
    whole = test.simulated
    monkeypatch.setattr(simulate, "_CHUNK_REQUESTS", 50)
    assert test.simulated.equals(whole)
    assert whole.columns == ["time", "session", "group", "method", "endpoint", "url", "sent"]
    assert whole["time"].is_sorted()
    assert test.folder.with_suffix(".csv").read_text().splitlines()[-1].split(",")[0].endswith("+05:45")


def test_nothing_that_points_at_one_visitor_reaches_a_test_and_no_address_the_store(
    tmp_path, tailored, ctxload
):
    rng, lines, addresses, secrets = random.Random(0), [], [], []
    for n in range(60):
        address = f"198.51.100.{n + 100}" if n % 2 else f"2a02:8108:{n:x}::beef"
        name = "".join(rng.choices("bcdfghjkl", k=7))
        order = str(rng.randrange(10**6, 10**7))
        key = uuid.UUID(int=rng.getrandbits(128))
        token = "".join(rng.choices("abcdefXYZ0123456789", k=24))
        urls = [
            "/",
            f"/product/{10_000 + n % 4}?color=red",
            f"/users/{name}/orders/{order}",
            f"/reset/{token}",
            f"/track?ip={address}&{token}",
        ]
        urls += [
            f"/news?mail={name}%40mail.test&q={name}+x",
            f"/cart/{key};jsessionid={token}",
            f"/to/{name}@mail.test",
            "/feed?api_key=SHAREDKEY",
        ]
        urls += [f"/rare{chr(97 + n % 26)}/{token}.json"]
        lines += [line(at(days=1, minutes=n, seconds=step), address, url) for step, url in enumerate(urls)]
        addresses.append(address)
        secrets += [name, order, key.hex[:8], token, "SHAREDKEY"]
    project = learned_project(tmp_path / "p", {"a": "".join(lines)})
    (tmp_path / "s.yaml").write_text(DAY.replace("P1D", "1h"))
    assert (
        ctxload("learn", "--recluster", "--project", "p").status
        == ctxload("tailor", "s.yaml", "--out", "t", "--project", "p").status
        == 0
    )

    def text_under(folder):
        files = [path for path in folder.rglob("*") if path.is_file()]
        return "".join(
            pl.read_parquet(path).write_json() if path.suffix == ".parquet" else path.read_text("latin-1")
            for path in files
        )

    store = project.folder / ".ctxload"
    shown = (
        text_under(tmp_path / "t")
        + text_under(store / "dagster")
        + ctxload("endpoints", "--project", "p").out
    )
    stored = text_under(store)
    assert [secret for secret in secrets + addresses if secret in shown] == []
    assert [address for address in addresses if address in stored] == []
    test = tailored(project, DAY.replace("P1D", "1h"))
    assert len(measured(test)) == pytest.approx(len(lines), rel=0.03)
    assert any("has a stand-in" in note for note in test.overview["notes"])
    assert "/product/10001?color=red" in test.simulated["url"]


@pytest.fixture(scope="module")
def shop(tmp_path_factory):
    steps = [
        ("GET", "/"),
        ("GET", "/item/7?page=1&q=x"),
        ("POST", "/basket"),
        ("DELETE", "/item/7"),
        ("GET", "http://api.shop.test/stock"),
    ]
    lines = [
        line(at(days=1, minutes=n, seconds=step), f"c{n}", url, method)
        for n in range(200)
        for step, (method, url) in enumerate(steps)
    ]
    return learned_project(
        tmp_path_factory.mktemp("shop"),
        {"a": "".join(lines)},
        hosts={"main": "shop.test", "further": "api.shop.test"},
    )


@pytest.mark.xdist_group("annotations")
class TestAnnotations:
    @pytest.fixture
    def annotated(self, shop, tailored):
        def make(text):
            (shop.folder / "annotations.yaml").write_text(text)
            return tailored(shop, DAY.replace("P1D", "3h"))

        return make

    def test_writes_and_further_hosts_stay_in_the_plan_unsent_until_they_are_described(self, annotated, shop):
        def unsent(text):
            return set(annotated(text).simulated.filter(~pl.col("sent"))["endpoint"])

        assert (
            unsent("")
            == unsent(draft_annotations(shop))
            == {"POST /basket", "DELETE /item/{id}", "GET /stock"}
        )
        assert unsent(
            "endpoints: {post /basket: , GET /: {skip: true}}\nhosts: {api.shop.test: 'http://127.0.0.1:1'}"
        ) == {"DELETE /item/{id}", "GET /"}
        assert '# "POST /basket":' in draft_annotations(shop)

    def test_values_become_parts_with_their_encoding(self, annotated):
        plan = annotated(
            "values: {n: {counter: 5}, key: {env: KEY}}\nall: {headers: {x-key: 'k {{key}}'}}\nendpoints:\n"
            "  GET /item/{id}: {path: {id: '{{n}}'}, query: {q: 'a b{{n}}'}}\n"
            """  POST /basket: {json: {count: 2, zip: '007', n: '{{n|number}}', note: 'say "{{key}}"'}}"""
        ).plan
        row = plan.requests.url.index("/item/7?page=1&q=x")
        assert plan.requests.template[row] == ["/item/", ("n", "url"), "?page=1&q=a%20b", ("n", "url")]
        recipe = plan.recipes[plan.requests.recipe[plan.requests.url.index("/basket")]]
        assert recipe.body == [
            '{"count":2,"zip":"007","n":',
            ("n", "raw"),
            ',"note":"say \\"',
            ("key", "json"),
            '\\""}',
        ]
        assert recipe.headers == [("Content-Type", ["application/json"]), ("X-Key", ["k ", ("key", "raw")])]

    def test_start_steps_open_the_sessions_that_need_them(self, annotated):
        first = pl.col("endpoint").first()
        opened = annotated("start: [{request: POST /login}]").simulated.group_by("session").agg(first)
        assert set(opened["endpoint"]) == {"POST /login"}
        assert (
            annotated("start: {before: GET /gone, steps: {request: POST /login}}")
            .simulated["url"]
            .is_in(["/login"])
            .sum()
            == 0
        )

    def test_counting_a_plan_equals_listing_it(self, annotated):
        test = annotated("start: [{request: POST /login}]")
        listed = measured(test).group_by(bin=(pl.col("second") // 700).cast(int)).len().sort("bin")
        assert (
            count_planned(test.plan, 700).group_by("bin", maintain_order=True).agg(pl.sum("requests")).rows()
            == listed.rows()
        )

    def test_an_endpoint_that_no_longer_exists_is_reported(self, annotated):
        notes = annotated("endpoints:\n  POST /baskets: {}").overview["notes"]
        assert (
            "annotations.yaml:2: there is no endpoint 'POST /baskets'. Did you mean 'POST /basket'?"
            in notes[0]
        )

    @pytest.mark.parametrize(
        ("text", "message"),
        [
            (
                "values: {user: [a]}\nall:\n  headers: {A: '{{usr}}'}",
                "annotations.yaml:3: unknown value 'usr'. Did you mean 'user'?",
            ),
            ("endpoints: {'GET /item/{id}': {path: {key: a}}}", "has no variable 'key'"),
            ("all: {extract: {a: {regex: '('}}}", "is not a regular expression"),
            ("values: {a: {csv: none.csv}}", "cannot read the file"),
            ("start: [{request: 'GET //other.test/'}]", "request:"),
        ],
    )
    def test_wrong_annotations_are_refused(self, text, message, annotated):
        with pytest.raises(InputError) as refusal:
            annotated(text)
        assert message in str(refusal.value)
