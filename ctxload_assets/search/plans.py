"""New plans that keep a test's requests, annotations and safety rules, and play other sessions."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from ctxload_assets.tailor.plan import GroupPlan, Plan


class Step(NamedTuple):
    request: int
    think_ms: int = 0
    response_ms: int = 0
    opens: int = 0


Session = Sequence[Step]


def sessions_of(group: GroupPlan) -> list[Session]:
    steps = map(Step, group.request, group.think_ms, group.response_ms, group.opens)
    return [[next(steps) for _ in range(length)] for length in group.lengths]


def group_playing(pool: Sequence[Session], number: int, name: str, **schedule: Any) -> GroupPlan:
    """Without a `schedule`, one user has the whole pool to play once."""
    columns = zip(
        Step._fields, zip(*(step for session in pool for step in session), strict=True), strict=True
    )
    once: dict[str, Any] = dict(columns) | {"users": [1], "sessions": [len(pool)], "phase": 0, "running": []}
    lengths = [len(session) for session in pool]
    return GroupPlan(id=number, name=name, lengths=lengths, **(once | schedule))


def derived(plan: Plan, groups: Sequence[GroupPlan], seconds: float, **changes: Any) -> Plan:
    """One open step of `seconds`, with no warm-up and no gates, unless `changes` say otherwise."""
    plain = {
        "groups": list(groups),
        "model": "open",
        "edges_s": [0.0, seconds],
        "end_s": seconds,
        "clock": plan.clock[:1],
        "gates": [],
        "break_if": [],
        "collect": [],
        "experiments": [],
    }
    return plan.model_copy(update=plain | changes)
