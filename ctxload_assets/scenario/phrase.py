"""A scenario in one phrase: "the peak of the next sneaker release, if it rains, plus 20%"."""

import re

from ctxload_assets.scenario.bdlt import parse_bdlt
from ctxload_assets.scenario.model import Scenario

_START = re.compile(
    r"\s*(?:the\s+)?(peak|maximum|minimum|average)\s+(?:load\s+)?(?:of|during|in|on)\b",
    re.IGNORECASE,
)
_CLAUSE = re.compile(r'\b(if|plus|minus|then)\b(?![^"\n]*"(?:\W|$))', re.IGNORECASE)
_CHANGES = {"plus": "increased by", "minus": "decreased by"}


def parse_phrase(text: str, name: str) -> Scenario | None:
    """None for a text that does not start like one. It is short for BDLT, and any `then` is BDLT's."""
    text = re.sub(r"(?:^|(?<=\s))#.*", "", text)
    if not (start := _START.match(text)):
        return None
    when, *rest = _CLAUSE.split(text[start.end() :])
    level = start[1].lower().replace("peak", "maximum")
    users, ending = f"the number of users set to the {level}", ""
    assumed: list[str] = []
    for at in range(0, len(rest), 2):
        word, words = rest[at].lower(), _trimmed(rest[at + 1])
        if word == "then":
            ending = "".join(rest[at:])
            break
        if word == "if":
            assumed += filter(None, map(_trimmed, re.split(r"(?i)\band\b", words)))
        else:
            users += f" {_CHANGES[word]} {words}"
    lines_before = "\n" * text[: len(text) - len(ending)].count("\n")
    scenario = parse_bdlt(f"Given {_trimmed(when)} and {users}{lines_before} {ending}", name)
    return scenario.model_copy(update={"assume": tuple(assumed)})


def _trimmed(words: str) -> str:
    return " ".join(words.split()).strip(" ,;.")
