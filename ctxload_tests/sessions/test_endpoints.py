import uuid

import polars as pl
import pytest

from ctxload_assets.sessions.endpoints import EMPTY_CATALOG, endpoint_ids, extend, parse_rules
from ctxload_assets.sessions.openapi import load_openapi, operations
from ctxload_assets.settings import EndpointSettings


def targets(urls, requests=10, visitors=(1, 2, 3)):
    rows = {"method": "GET", "url": urls, "requests": requests, "visitors": [list(visitors)] * len(urls)}
    return pl.DataFrame(rows)


def names(rows, catalog=EMPTY_CATALOG, rules=(), **settings):
    catalog = extend(catalog, rows, parse_rules(rules), EndpointSettings(**settings), 3)
    return [catalog[endpoint].name for endpoint in endpoint_ids(catalog, rows)]


@pytest.mark.parametrize(
    ("url", "template"),
    [
        ("/product/123?color=red", "/product/{id}"),
        ("/a/7/b/8.json", "/a/{id}/b/{id}.json"),
        (f"/orders/{uuid.UUID(int=7**40)}", "/orders/{id}"),
        ("/blob/9f86d081884c7d659a2feaa0c55ad015", "/blob/{id}"),
        ("/s/aZ3kP9xQ2mL7", "/s/{id}"),
        ("/s/SECRETTOKEN123", "/s/{id}"),
        ("/oauth2callback", "/oauth2callback"),
        ("/day/2025-03-03/", "/day/{id}/"),
        ("/api/v2/getUserAccountByEmail", "/api/v2/getUserAccountByEmail"),
        ("/oauth2/sign-in", "/oauth2/sign-in"),
        ("/", "/"),
    ],
)
def test_ids_become_variables_and_words_stay(url, template):
    assert names(targets([url])) == [f"GET {template}"]


def test_many_slugs_are_one_endpoint_and_a_route_among_them_keeps_its_name():
    urls = [f"/blog/how-to-{verb}-{thing}" for verb in "abcdef" for thing in "uvwxyz"]
    assert names(targets([*urls, "/blog/archive"])) == ["GET /blog/{slug}"] * 36 + ["GET /blog/archive"]


def test_the_many_resources_of_one_api_client_are_not_slugs():
    urls = [f"/api/{first}{second}s" for first in "abcdef" for second in "uvwxyz"]
    assert names(targets(urls, visitors=[1])) == [f"GET {url}" for url in urls]


def test_rare_paths_and_those_past_the_limit_pool_into_the_rest():
    rows = targets(["/a", "/b", "/c"], [9000, 990, 1])
    assert names(rows) == ["GET /a", "GET /b", "(rest)"]
    assert names(rows, max=1) == ["GET /a", "(rest)", "(rest)"]


def test_ids_stay_when_busier_endpoints_appear():
    first = extend(EMPTY_CATALOG, targets(["/a", "/b"]), (), EndpointSettings(), 3)
    later = extend(first, targets(["/new", "/b"], [999, 1]), (), EndpointSettings(), 3)
    assert (later[:3], later[3].name) == (first, "GET /new")


def test_rules_decide_before_inference_and_the_most_specific_wins():
    rules = ["* /users/{name}/posts", "GET /users/me/posts", "GET /v/2"]
    assert names(targets(["/users/ann/posts", "/users/me/posts", "/v/2", "/v/3"]), rules=rules) == [
        *("GET /users/{name}/posts", "GET /users/me/posts", "GET /v/2", "GET /v/{id}")
    ]


def test_openapi_paths_become_rules_under_the_servers_base_path(tmp_path):
    (tmp_path / "api.yaml").write_text(
        "servers: [{url: 'https://x.test/{v}', variables: {v: {default: v1}}}]\n"
        "paths: {'/pets/{petName}': {get: {}, delete: {}, parameters: []}}"
    )
    rules = list(operations(load_openapi(tmp_path / "api.yaml")))
    assert rules == ["GET /v1/pets/{petName}", "DELETE /v1/pets/{petName}"]
    assert names(targets(["/v1/pets/rex"]), rules=rules) == ["GET /v1/pets/{petName}"]


def test_a_sample_of_many_distinct_urls_finds_the_same_endpoints_in_the_same_order(monkeypatch):
    urls = [
        f"/{route}/{number}"
        for route, count in (("a", 6000), ("b", 3000), ("c", 300))
        for number in range(count)
    ]
    rows = targets([*urls, "/busy"], [1] * len(urls) + [1500])
    monkeypatch.setattr("ctxload_assets.sessions.endpoints._MOST_TARGETS", 1000)
    catalog = extend(EMPTY_CATALOG, rows, (), EndpointSettings(), 3)
    assert [one.template for one in catalog[1:]] == ["/a/{id}", "/b/{id}", "/busy", "/c/{id}"]
