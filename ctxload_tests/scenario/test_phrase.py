import pytest

from ctxload_assets.context.records import read_records
from ctxload_assets.errors import InputError
from ctxload_assets.scenario.languages import parse_scenario

FACETS = read_records(
    """{"time": "2025-03-03", "boolean": ["flash_sale", "snow"], "string": {"product_release": "sneakers", "weather": "rainy"}}
    {"time": "2025-03-04", "string": {"weather": "snowy"}, "numeric": {"wind": 3}}""",
    "UTC",
)


@pytest.mark.parametrize(
    ("phrase", "sentence", "assumed"),
    [
        (
            "The peak of the next sneaker release, if it rains, plus 20%.",
            "Given the next sneaker release and the number of users set to the maximum increased by 20%",
            ("it rains",),
        ),
        (
            "# mine\naverage load in the next week minus 5 percent\nif rainy and flash sale,\nthen break if the error rate exceeds 1%",
            "Given the next week and the number of users set to the average decreased by 5% then break if the error rate exceeds 1%",
            ("rainy", "flash sale"),
        ),
        (
            'peak of the next "plus launch" # the big one\nif "rainy" plus 1%',
            'Given the next "plus launch" and the number of users set to the maximum increased by 1%',
            ('"rainy"',),
        ),
        ("peak on 2025/03/03", "Given 2025/03/03 and the number of users set to the maximum", ()),
    ],
)
def test_a_phrase_means_what_the_longer_sentence_does(phrase, sentence, assumed):
    longer = parse_scenario(sentence, "s").model_copy(update={"assume": assumed})
    assert dict(parse_scenario(phrase, "s")) == dict(longer)


def test_a_fault_after_then_is_named_with_its_line():
    with pytest.raises(InputError, match="s:3: did not expect 'fly'"):
        parse_scenario("the peak of the next week\nplus 5%\nthen fly", "s")


@pytest.mark.parametrize(
    ("words", "event"),
    [
        ("sneaker release", ("product_release", "sneakers")),
        ("it rains", ("weather", "rainy")),
        ("the weather is rainy", ("weather", "rainy")),
        ("there is a flash sale", ("flash_sale", True)),
    ],
)
def test_events_are_found_in_like_words(words, event):
    assert FACETS.find_event(words) == event


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ("it snows", "could mean snow or weather snowy"),
        *(
            (words, "no facet or facet value")
            for words in ("it does not rain", "sale", "release", "it is windy", "it")
        ),
    ],
)
def test_words_that_fit_two_events_or_only_in_part_are_refused(words, cause):
    with pytest.raises(InputError, match=cause):
        FACETS.find_event(words)
