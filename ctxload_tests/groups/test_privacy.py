import random
import string

import polars as pl
import pytest

from ctxload_assets.groups.privacy import public_urls
from ctxload_assets.settings import Privacy

CROWD = [1, 2, 3]
NAMES = ["ann", "bob", "cleo", "dan", "eve"]


def public(rows, **settings):
    """`rows` are a URL, its requests and its visitors."""
    targets = pl.DataFrame(rows, ["url", "requests", "visitors"], orient="row").with_columns(
        method=pl.lit("GET")
    )
    return public_urls(targets, (), Privacy(**settings)).rows()


@pytest.mark.parametrize("place", ["", "/team"])
def test_account_names_in_a_fixed_looking_place_are_replaced_and_routes_stay(place):
    own = [(f"{place}/{name}/settings", 2, [10 + at]) for at, name in enumerate(NAMES)]
    rows = [*own, (f"{place}/zoe", 1, [20]), (f"{place}/admin/settings", 50, CROWD)]
    assert public(rows) == [
        *[(f"{place}/redacted/settings", True)] * 5,
        (f"{place}/redacted", True),
        (f"{place}/admin/settings", False),
    ]


def test_the_resources_of_one_client_and_rare_folders_are_no_accounts():
    rows = [(f"/api/{name}/list", 9, [1]) for name in NAMES]
    rows += [(f"/{name}/index.html", 1, [10 + at]) for at, name in enumerate(NAMES)]
    assert public(rows) == [(url, False) for url, *_ in rows]


def test_many_names_at_the_root_that_one_visitor_each_uses_are_replaced():
    rows = [
        (f"/{first}{second}nn", 1, [at])
        for first in "abcdefghi"
        for at, second in enumerate("aeiouybd", ord(first) * 9)
    ]
    assert set(public([*rows, ("/about", 90, CROWD)])) == {("/redacted", True), ("/about", False)}


def test_a_rare_query_value_gives_way_to_a_common_one_and_the_rest_of_the_url_stays():
    rows = [
        ("/s?q=hats&page=2", 9, CROWD),
        ("/s?q=my+name&page=77&", 1, [4]),
        ("/s?", 1, [5]),
        ("/s", 1, [5]),
    ]
    assert public(rows) == [
        ("/s?q=hats&page=2", False),
        ("/s?q=hats&page=77&", False),
        ("/s?", False),
        ("/s", False),
    ]


def test_the_settings_keep_and_replace_parameters_whatever_their_visitors():
    rows = [("/s?Ref=friend", 9, CROWD), ("/s?sku=rare", 1, [4])]
    assert public(rows, replace_parameters="ref", keep_parameters="SKU") == [
        ("/s?Ref=redacted", True),
        ("/s?sku=rare", False),
    ]


@pytest.mark.parametrize("seed", range(5))
def test_no_token_of_one_visitor_survives_in_any_place(seed):
    rng = random.Random(seed)
    tokens = ["".join(rng.choices(string.hexdigits.lower(), k=rng.randint(16, 40))) for _ in range(60)]
    layouts = ["/a/{}", "/{}/b.json", "/c/7/{}.zip?x=1", "/d?t={}", "/d?{}", "/d?{}=1&e=f", "/e/5?a=b&c={}"]
    rows = [(rng.choice(layouts).format(token), rng.randint(1, 9), [at]) for at, token in enumerate(tokens)]
    urls = [url for url, _ in public([*rows, ("/a/1234", 900, CROWD)])]
    assert [token for token in tokens if token in " ".join(urls)] == []
    assert [url.count("/") for url in urls[:-1]] == [url.count("/") for url, *_ in rows]
