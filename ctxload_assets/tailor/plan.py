"""The plan: everything that a test sends and when, as data that drivers and the simulator only replay."""

import re
from pathlib import Path
from typing import Literal
from urllib.parse import quote

from pydantic import BaseModel, ConfigDict, ValidationError

from ctxload_assets.errors import InputError
from ctxload_assets.scenario.gates import Gate

PLAN_FILE = "plan.json"
SAFE_METHODS = ("GET", "HEAD", "OPTIONS")
# What a plan's URLs may hold besides letters and digits. All else is percent-encoded.
URL_MARKS = "%/:?&=@!$'()*+,;"


def whole_escapes(url: str) -> str:
    """Encode each % that starts no escape."""
    return re.sub("%(?![0-9a-fA-F]{2})", "%25", url)


def sendable(url: str) -> str:
    return quote(whole_escapes(url), URL_MARKS)


class _Frozen(BaseModel):
    model_config = ConfigDict(frozen=True, defer_build=True)


# Text in parts: a string stands for itself, and a pair is a value's name and how to encode it.
Template = list[str | tuple[str, Literal["raw", "url", "json"]]]


class Value(_Frozen):
    """Where a `{{name}}` comes from. It is drawn anew for each request, unless it is `per_session`.

    `row` gives the n-th session `choices[n % len(choices)]`, and `list` draws from them at random.
    `counter` counts up from `low`, `random` draws from `low` to `high`, `date` is `low` seconds from now
    in UTC with the strftime layout `text` (%Y %m %d %H %M %S %s), and `env` reads the variable `text`.
    """

    kind: Literal["row", "list", "counter", "random", "uuid", "date", "env"]
    per_session: bool = False
    choices: list[str] = []
    low: int = 0
    high: int = 0
    text: str = ""


class Extraction(_Frozen):
    """`key` is a regular expression, a header or a cookie. For `json`, `path` holds the keys and indexes."""

    name: str
    source: Literal["regex", "json", "header", "cookie"]
    key: str = ""
    path: list[str | int] = []


class Recipe(_Frozen):
    """What annotations add to a request. With `expect`, only those statuses are right."""

    headers: list[tuple[str, Template]] = []
    body: Template | None = None
    extract: list[Extraction] = []
    expect: list[int] = []


class Requests(_Frozen):
    """The distinct requests, as columns. `host` is null for the main site, and `usual` lists logged 4xx.

    `url` is sent as it stands, unless annotations gave the request a `template`.
    """

    method: list[str]
    url: list[str]
    template: list[Template | None]
    recipe: list[int]
    endpoint: list[int]
    host: list[str | None]
    usual: list[list[int]]
    sent: list[bool]


class GroupPlan(_Frozen):
    """`sessions[i]` sessions start in step i. The group's n-th session, counted from 0, starts the fraction
    `jitter[(n + phase) % len(jitter)]` into its step and plays session `n % len(lengths)` of the pool.

    The pool's steps lie end to end in `request`, `think_ms`, `response_ms` and `opens`. Each entry of
    `running` is a session that began before the warm-up: when it joins, its place in the pool, its next
    step, and when that is due. A session whose first step has `opens` 1 begins with the plan's `start`.
    """

    id: int
    name: str
    users: list[float]
    sessions: list[int]
    phase: int
    running: list[tuple[float, int, int, float]]
    lengths: list[int]
    request: list[int]
    think_ms: list[int]
    response_ms: list[int]
    opens: list[int]


class Plan(_Frozen):
    """Times are seconds from the start of measuring, so the warm-up is negative.

    Step i runs from `edges_s[i]` to `edges_s[i + 1]`, and nothing is sent from `end_s` on. Each entry of
    `clock` says that from this second on, the test plays the timeframe from that epoch millisecond.
    `skipped` are the endpoints that annotations leave out by name, and `targets` the addresses that they
    give for further hosts.
    """

    format: Literal[1] = 1
    name: str
    seed: int
    timezone: str
    model: Literal["open", "closed"]
    edges_s: list[float]
    end_s: float
    clock: list[tuple[float, int]]
    gates: list[Gate]
    break_if: list[Gate]
    collect: list[str]
    endpoints: list[str]
    start: list[int]
    skipped: list[int]
    targets: dict[str, str]
    values: dict[str, Value]
    recipes: list[Recipe]
    jitter: list[float]
    requests: Requests
    groups: list[GroupPlan]
    # The configurations of the target in which the test is to run.
    experiments: list[dict[str, str]] = []

    @property
    def warm_up_s(self) -> float:
        return -self.edges_s[0]


def load_plan(folder: Path) -> Plan:
    hint = "Make a test with `ctxload tailor FILE --out TEST`."
    try:
        return Plan.model_validate_json((folder / PLAN_FILE).read_bytes())
    except OSError:
        raise InputError(f"no {PLAN_FILE} here", place=folder, hint=hint) from None
    except ValidationError:
        raise InputError(
            "not a plan that this ctxload can read", place=folder / PLAN_FILE, hint=hint
        ) from None
