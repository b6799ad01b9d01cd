"""Gates: conditions on a run, such as `p95 latency of GET /basket < 300ms` or `maximum db_cpu < 80%`."""

import operator
import re
from typing import Annotated, Any

from pydantic import BeforeValidator

from ctxload_assets.documents import Model, listed
from ctxload_assets.errors import InputError

LATENCY, ERRORS, THROUGHPUT = BUILT_IN = ("latency", "errors", "throughput")
COMPARISONS = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}
STATISTICS = {
    **{name: name for name in ("average", "maximum", "minimum", "final", "sum")},
    "mean": "average",
    "avg": "average",
    "max": "maximum",
    "min": "minimum",
    "median": "p50",
}
# Times become seconds, shares fractions, rates per second and sizes bytes.
UNITS = {"": 1.0, "%": 0.01, "ms": 0.001, "s": 1.0, "m": 60.0, "h": 3600.0, "/s": 1.0, "/m": 1 / 60}
UNITS |= {"kb": 2.0**10, "mb": 2.0**20, "gb": 2.0**30, "min": 60.0, "/min": 1 / 60}
_BUILT_IN_UNITS = {LATENCY: ("ms", "s", "m", "min"), ERRORS: ("%", ""), THROUGHPUT: ("/s", "/m", "/min", "")}
_GATE = re.compile(
    rf"(?:(?P<statistic>{'|'.join(STATISTICS)}|p(?:100|\d\d?(?:\.\d+)?))\b\s*)?(?P<metric>[\w .-]*?)"
    r"(?:\s*\bof\s+(?P<endpoint>[A-Z]+ /\S*?|\(rest\)))?"
    r"\s*(?P<comparison>[<>]=?)\s*(?P<limit>-?\d+(?:\.\d+)?)\s*(?P<unit>\S*)",
    re.IGNORECASE,
)


class Gate(Model):
    text: str
    metric: str
    statistic: str
    endpoint: str | None = None
    comparison: str
    limit: float

    def holds(self, value: float) -> bool:
        return bool(COMPARISONS[self.comparison](value, self.limit))


def parse_gate(text: Any) -> Any:
    if not isinstance(text, str):
        return text
    found = _GATE.fullmatch(text.strip()) if len(text) < 500 else None
    if not found or not (found["statistic"] or found["metric"]):
        raise InputError(
            f"{text!r} is not a gate", hint="Write it like 'p95 latency < 500ms' or 'errors < 1%'."
        )
    metric, unit = found["metric"].strip().lower() or LATENCY, found["unit"].lower()
    statistic = STATISTICS.get(named := (found["statistic"] or "average").lower(), named)
    if unit not in (allowed := _BUILT_IN_UNITS.get(metric, tuple(UNITS))):
        raise InputError(
            f"{text!r} has no fitting unit", hint=f"Use one of {', '.join(filter(None, allowed))}."
        )
    if found["endpoint"] and metric not in BUILT_IN:
        raise InputError(f"{text!r}: only latency, errors and throughput are measured per endpoint")
    # A bare number of errors is a count, and a percentage their share.
    if metric == ERRORS and not unit:
        statistic = "sum"
    limit = float(found["limit"]) * UNITS[unit]
    parts = {"endpoint": found["endpoint"], "comparison": found["comparison"], "limit": limit}
    return {"text": text.strip(), "metric": metric, "statistic": statistic, **parts}


Gates = Annotated[tuple[Annotated[Gate, BeforeValidator(parse_gate)], ...], BeforeValidator(listed)]
