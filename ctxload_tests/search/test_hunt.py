from random import Random

import pytest

from ctxload_assets.errors import InputError
from ctxload_assets.search.hunt.inputs import Crossings, plan_inputs
from ctxload_assets.search.hunt.loop import overruling
from ctxload_assets.search.hunt.scripts import Scripting
from ctxload_assets.tailor.plan import Extraction, Recipe, Value
from ctxload_tests.search.support import catalog, hunted, plan_of, with_row


def usual(traits, rng):
    """About 8 ms, and a stall of 60 ms in one request of 50."""
    return 8 * rng.lognormvariate(0, 0.25) + 60 * (rng.random() < 0.02)


def slow_if(condition):
    return lambda traits, rng: usual(traits, rng) + 100 * condition(traits)


def item(traits):
    return int(traits.get("{id}", 0))


def stars_by_the_hundred(traits):
    return (traits.get("sort"), traits.get("per")) == ("stars", "100")


@pytest.mark.parametrize(
    ("condition", "rule", "count"),
    [
        (lambda traits: item(traits) == 137, "endpoint=GET /item/{id} and {id}=137", 1),
        (lambda traits: item(traits) >= 170, "endpoint=GET /item/{id} and {id}>=170", 31),
        (lambda traits: item(traits) % 70 == 5, "endpoint=GET /item/{id} and {id}=5|75|145", 3),
        (lambda traits: traits["endpoint"] == "GET /export", "endpoint=GET /export", 1),
        (stars_by_the_hundred, "endpoint=GET /search and per=100 and sort=stars", 6),
    ],
)
def test_the_rule_names_what_was_planted(condition, rule, count):
    found, _ = hunted(slow_if(condition))
    assert (found.rules, len(found.slow_inputs)) == ([rule], count)
    assert found.stable
    assert found.requests < 1000


@pytest.mark.parametrize(
    "time_of",
    [
        usual,
        lambda traits, rng: rng.expovariate(1 / 30),
        lambda traits, rng: 5 + 100 * (rng.random() < 0.2),
        lambda traits, rng: usual(traits, rng) + 15 * ("q" in traits),
    ],
    ids=["steady", "wide", "often stalling", "one heavier endpoint"],
)
@pytest.mark.parametrize("seed", range(3))
def test_noise_gives_no_rule(time_of, seed):
    found, _ = hunted(time_of, seed=seed)
    assert (found.slow_inputs, found.rules, found.slowdown) == ([], [], 1)


def test_the_steered_script_has_the_slowest_input_and_is_compared_with_a_random_one():
    found, _ = hunted(lambda traits, rng: {7: 500, 9: 100}.get(item(traits), 10))
    assert found.slow_inputs == ["/item/7", "/item/9"]
    assert set(found.script) == {"GET /item/7"}
    # There are 252 known inputs.
    assert found.slowdown == pytest.approx(500 / ((250 * 10 + 600) / 252), abs=0.01)


def test_without_combining_only_known_urls_are_sent():
    found, hunt = hunted(slow_if(stars_by_the_hundred), combining=False)
    assert hunt.player.urls == set(catalog().requests.url)
    assert not found.rules


def test_a_budget_below_the_inputs_holds_and_is_mentioned():
    found, _ = hunted(usual, requests=100)
    assert found.requests <= 100
    assert "were not timed" in found.notes[0]


def test_the_user_overrules_a_rule_and_a_label():
    overrule = overruling(["/item/3"], ["q=cap"], plan_inputs(catalog(), Random(0)))
    found, _ = hunted(slow_if(lambda traits: traits.get("q") == "cap"), overrule=overrule)
    assert (found.slow_inputs, found.rules) == (["/item/3"], ["endpoint=GET /item/{id} and {id}=3"])


@pytest.mark.parametrize(
    ("text", "said"), [("srot=new", "Did you mean 'sort'"), ("per>many", "neither a URL")]
)
def test_an_overruling_that_cannot_apply_is_refused(text, said):
    with pytest.raises(InputError, match=said):
        overruling([], [text], plan_inputs(catalog(), Random(0)))


def test_a_dying_target_leaves_the_rules_so_far():
    found, _ = hunted(slow_if(lambda traits: traits.get("q") == "cap"), dies_after=350)
    assert "gone down" in found.problem
    assert found.rules == ["endpoint=GET /search and q=cap"]


def test_unsent_requests_are_no_inputs_even_if_they_were_learned():
    plan = with_row(plan_of({"one": [["/a", "POST /b", "/c"]]}), "GET /c", sent=False)
    learned = [("GET /a", "GET", "/a?x=é"), ("POST /b", "POST", "/b?x=1"), ("GET /c", "GET", "/c?x=1")]
    assert [one.url for one in plan_inputs(plan, Random(0), learned)] == ["/a", "/a?x=%C3%A9"]


def test_the_url_of_a_write_is_never_recombined():
    writes = ["POST /pay?to=a&sum=1", "POST /pay?to=b&sum=9"]
    plan = with_row(with_row(plan_of({"one": [writes]}), writes[0], sent=True), writes[1], sent=True)
    inputs = plan_inputs(plan, Random(0))
    assert Crossings(inputs, Random(0)).near(inputs[0], 5) == []


def test_annotated_values_become_inputs_and_secrets_stay_with_the_driver():
    values = {"term": Value(kind="list", choices=["a b", 'c"']), "key": Value(kind="env", text="KEY")}
    plan = plan_of(
        {"one": [["POST /find"]]}, values=values, recipes=[Recipe(body=['"', ("term", "json"), '"'])]
    )
    plan = with_row(
        plan, "POST /find", sent=True, template=["/find?q=", ("term", "url"), "&key=", ("key", "url")]
    )
    inputs = sorted(plan_inputs(plan, Random(0)), key=lambda one: one.url)
    assert [one.url for one in inputs] == ["/find?q=a%20b&key={{key}}", "/find?q=c%22&key={{key}}"]
    played = Scripting(plan, inputs).plan_for([inputs], 10)
    assert played.requests.template[0] == ["/find?q=a%20b&key=", ("key", "url")]
    assert [played.recipes[at].body for at in played.requests.recipe] == [['"a b"'], ['"c\\""']]


def test_a_request_that_needs_an_answers_value_comes_after_that_answer():
    recipes = [Recipe(), Recipe(extract=[Extraction(name="order", source="header", key="Order")])]
    plan = with_row(plan_of({"one": [["/new", "/order"]]}, recipes=recipes), "GET /new", recipe=1)
    plan = with_row(plan, "GET /order", template=["/order/", ("order", "url")])
    new, order = inputs = plan_inputs(plan, Random(0))
    assert Scripting(plan, inputs).scripts([order, order], 10) == [[new, order, order]]
