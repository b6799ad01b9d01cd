import json
from random import Random

import pytest

from ctxload_assets.errors import InputError
from ctxload_assets.search.hunt.methods import rank_methods
from ctxload_assets.search.hunt.profiles import Usage, from_otlp, from_server_timing


def span(name, start_ms, end_ms, parent="", trace="AB"):
    times = {"startTimeUnixNano": str(start_ms * 10**6), "endTimeUnixNano": str(end_ms * 10**6)}
    return {"traceId": trace, "spanId": f"{name}{start_ms}", "parentSpanId": parent, "name": name, **times}


def export(*spans):
    return json.dumps({"resourceSpans": [{"scopeSpans": [{"spans": spans}]}]}) + "\n"


def test_a_spans_own_time_leaves_out_what_its_children_cover(tmp_path):
    rows = {"attributes": [{"key": "db.response.returned_rows", "value": {"intValue": "7"}}]}
    children = export(span("query", 10, 40, "page0") | rows, span("query", 30, 50, "page0"))
    (tmp_path / "spans").write_text(
        children + export(span("page", 0, 100), span("x", 0, 1, trace="cd")) + '{"reso'
    )
    assert from_otlp(tmp_path / "spans", {"ab"}) == {
        "ab": {"page": Usage(1, 60, 2, 0), "query": Usage(2, 50, 0, 7)}
    }


@pytest.mark.parametrize(
    "text", ["plain\ntext\n", "[1]", '{"resourceSpans": [{"scopeSpans": [{"spans": [{}]}]}]}']
)
def test_a_file_of_something_else_is_refused(tmp_path, text):
    (tmp_path / "spans").write_text(text)
    with pytest.raises(InputError, match="not spans in OTLP JSON"):
        from_otlp(tmp_path / "spans", {"ab"})


def test_broken_server_timing_entries_are_skipped():
    assert from_server_timing("a;dur=nan, b;dur=x, ;dur=1, c;dur=-1, d ; DUR = 2") == {"d": Usage(1, 2)}


@pytest.mark.parametrize("seed", range(5))
def test_a_decoy_that_is_slower_everywhere_ranks_below_the_cause(seed):
    rng = Random(seed)

    def profile(cause_ms):
        helpers = {f"helper{number}": Usage(1, rng.uniform(0, 5)) for number in rng.sample(range(20), 5)}
        return helpers | {"decoy": Usage(1, rng.uniform(60, 140)), "cause": Usage(1, cause_ms)}

    ranked = rank_methods([profile(40) for _ in range(30)], [profile(1) for _ in range(300)])
    assert ranked[0].name == "cause"
    assert (ranked[0].slow_ms, ranked[0].fast_ms) == (40, 1)


def test_one_profile_of_each_kind_is_enough():
    assert [
        one.name for one in rank_methods([{"a": Usage(1, 5), "b": Usage(1, 9)}], [{"b": Usage(1, 9)}])
    ] == ["a", "b"]
