"""What one request spent in each method, from its `Server-Timing` header or its OpenTelemetry spans."""

import json
import math
import re
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ctxload_assets.documents import json_values
from ctxload_assets.errors import InputError

_QUOTED = re.compile(r'"(?:\\.|[^"\\])*"')
_DURATION = re.compile(r";\s*dur\s*=\s*([^;\s]+)", re.IGNORECASE)
_ROWS = "db.response.returned_rows"


@dataclass
class Usage:
    """`own_ms` leaves out the time in the `callees`, and `rows` are those read from a database."""

    calls: int = 0
    own_ms: float = 0
    callees: int = 0
    rows: float = 0


Profile = Mapping[str, Usage]


def from_server_timing(header: str) -> Profile:
    """
    >>> from_server_timing('db;desc="a, b";dur=2.5, db;dur="1", total;dur=9, hit')
    {'db': Usage(calls=2, own_ms=3.5, callees=0, rows=0)}
    """
    profile: dict[str, Usage] = defaultdict(Usage)
    # Of the quoted texts only numbers matter, and the others may hold commas.
    for entry in _QUOTED.sub(lambda text: re.sub(r"[^\d.]", "", text[0]), header).split(","):
        name, duration = entry.partition(";")[0].strip(), _DURATION.search(entry)
        with suppress(ValueError):
            if name and duration and name.lower() != "total" and 0 <= (ms := float(duration[1])) < math.inf:
                profile[name].calls += 1
                profile[name].own_ms += ms
    return dict(profile)


def _documents(path: Path) -> Iterator[Any]:
    """One JSON document, or one per line as the collector's file exporter writes them."""
    text = path.read_text(encoding="utf-8", errors="replace")
    try:
        yield from json_values(text)
    except json.JSONDecodeError as error:
        # The exporter may be in the middle of its last line.
        if "\n" in text[error.pos :]:
            raise


def from_otlp(path: Path, traces: Collection[str]) -> dict[str, Profile]:
    """The profiles of these trace ids."""
    by_trace = defaultdict(list)
    try:
        for document in _documents(path):
            for resource in document.get("resourceSpans", ()):
                for span in (
                    span for scope in resource.get("scopeSpans", ()) for span in scope.get("spans", ())
                ):
                    if (trace := span["traceId"].lower()) in traces:
                        by_trace[trace].append(span)
        return {trace: _profile(spans) for trace, spans in by_trace.items()}
    except OSError as error:
        raise InputError(f"cannot read the spans ({error.strerror})", place=path) from None
    except (ValueError, LookupError, TypeError, AttributeError):
        raise InputError(
            "not spans in OTLP JSON", place=path, hint="The collector's `file` exporter writes them"
        ) from None


def _profile(spans: list[dict[str, Any]]) -> Profile:
    def interval(span: dict[str, Any]) -> tuple[int, int]:
        return int(span["startTimeUnixNano"]), int(span["endTimeUnixNano"])

    children = defaultdict(list)
    for span in spans:
        children[span.get("parentSpanId")].append(interval(span))
    profile: dict[str, Usage] = defaultdict(Usage)
    for span in spans:
        (start, end), usage = interval(span), profile[span["name"]]
        own_ns, reached = end - start, start
        # Children may run side by side, so it is the time covered by any of them that is not the span's own.
        for began, ended in sorted(children[span["spanId"]]):
            own_ns -= max(0, min(ended, end) - max(began, reached))
            reached = max(reached, ended)
        usage.calls += 1
        usage.own_ms += max(0, own_ns) / 1e6
        usage.callees += len(children[span["spanId"]])
        usage.rows += sum(
            float(it["value"].get("intValue", 0)) for it in span.get("attributes", ()) if it["key"] == _ROWS
        )
    return dict(profile)
