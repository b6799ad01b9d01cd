"""BDLT's words for numbers, durations, metrics and comparisons, and for what its grammar expects."""

import re
from collections.abc import Iterable

from ctxload_assets.scenario.gates import ERRORS, LATENCY, THROUGHPUT
from ctxload_assets.times import Duration

_NUMBERS = ("one", "two", "three", "four", "five", "six", "seven", "eight", "nine", "ten", "eleven", "twelve")
_METRICS = {
    **dict.fromkeys(("response time", "response times"), LATENCY),
    **dict.fromkeys(("error rate", "number of errors", "share of errors"), ERRORS),
    **dict.fromkeys(("request rate", "requests per second"), THROUGHPUT),
}
_UNITS = {
    r"(requests\s+)?per\s+second": "/s",
    r"(requests\s+)?per\s+minute": "/min",
    "percent": "%",
    "milliseconds?": "ms",
    "seconds?": "s",
    "minutes?": "min",
    "hours?": "h",
}
_EXPECTED = {
    "$END": "the end",
    "WORD": "a name",
    "QUOTED": "a name",
    "DATE": "a date such as 2025/11/28 9:00",
    "YEAR": "a year",
    "PERIOD": "a period such as three months",
    "DURATION": "a duration such as 1 hour",
    "LEVEL": "maximum, minimum, average",
    "STATISTIC": "average, maximum, minimum, final, summarized",
    "PERCENTILE": "a percentile such as 95th percentile",
    "DIRECTION": "increased by, decreased by",
    "COMPARISON": "less than, greater than, at most, at least",
    "ENDPOINT": "an endpoint such as of GET /basket",
    "LIST": "a list such as (1GB, 2GB)",
    "VALUE": "a value",
    **dict.fromkeys(("NUMBER", "FACTOR", "QUANTITY"), "a number"),
    "_GIVEN": "given; a phrase such as the peak of the next week",
    "_USERS": "the number of users",
    "_STEPS": "in steps of",
    "_PERCENT": "%",
    "_COMMA": "a comma",
}


def expectations(terminals: Iterable[str]) -> str:
    return "; ".join(
        sorted({_EXPECTED.get(name, name.strip("_").replace("_", " ").lower()) for name in terminals})
    )


def number_of(text: str) -> float:
    return (
        _NUMBERS.index(text.lower()) + 1 if text.lower() in _NUMBERS else float(re.split(r"[^\d.]", text)[0])
    )


def duration_of(text: str) -> Duration:
    """
    >>> str(duration_of("three months")), str(duration_of("hour"))
    ('3 months', '1 hour')
    """
    digits = re.sub(rf"(?i)\b({'|'.join(_NUMBERS)})\b", lambda word: f"{number_of(word[0]):g}", text.strip())
    return Duration.parse(digits if digits[0].isdigit() else f"1 {digits}")


def metric_of(name: str) -> str:
    return _METRICS.get(name.lower(), name)


def comparison_of(words: str | None) -> str:
    if not words or words[0] in "<>":
        return words or ""
    sign = "<" if re.search("(?i)less|lower|most|below|under", words) else ">"
    return f"{sign}=" if re.search("(?i)equal|most|least", words) else sign


def gate_text(statistic: str | None, name: str, endpoint: str | None, comparison: str, quantity: str) -> str:
    """The condition as LCtL writes it."""
    statistic = re.sub("summari[sz]ed", "sum", (statistic or "").lower())
    if statistic[:1].isdigit():
        statistic = f"p{number_of(statistic):g}"
    for words, unit in _UNITS.items():
        quantity = re.sub(words, unit, quantity, flags=re.IGNORECASE)
    _, method, route = (endpoint or "- - -").split()
    place = f"of {method.upper()} {route}" if endpoint else ""
    return " ".join(
        filter(
            None, [statistic, metric_of(name), place, comparison_of(comparison), "".join(quantity.split())]
        )
    )
