"""A plan changed for one run: scaled, cut short, or reduced to one session per group."""

import numpy as np

from ctxload_assets.tailor.plan import GroupPlan, Plan


def scaled(plan: Plan, factor: float) -> Plan:
    def scale(group: GroupPlan) -> GroupPlan:
        offset = plan.jitter[group.phase]
        due = np.floor(np.cumsum(group.sessions) * factor + offset).astype(np.int64)
        count = int(len(group.running) * factor + offset)
        running = [group.running[number * len(group.running) // count] for number in range(count)]
        for number in range(1, count) if factor > 1 else ():
            # Copies of one session would all send in the same instant.
            joins, session, step, due_s = running[number]
            running[number] = (
                joins,
                session,
                step,
                joins + (due_s - joins) * (0.5 + plan.jitter[number % len(plan.jitter)]),
            )
        users = np.array(group.users) * factor
        users = np.ceil(users) if plan.model == "closed" else users
        changes = {"sessions": np.diff(due, prepend=0).tolist(), "running": running, "users": users.tolist()}
        return group.model_copy(update=changes)

    return plan.model_copy(update={"groups": [scale(group) for group in plan.groups]})


def shortened(plan: Plan, seconds: float) -> Plan:
    """The first `seconds` of measuring. The steps stay whole, and `end_s` says where to stop."""
    return plan.model_copy(update={"end_s": min(seconds, plan.end_s)})


def one_session_each(plan: Plan, max_steps: int = 30) -> Plan:
    """Per group, the pool's session with the most distinct endpoints, without its think times."""

    def reduce(group: GroupPlan) -> GroupPlan:
        ends = np.cumsum(group.lengths)
        sessions = (
            slice(end - length, min(end, end - length + max_steps))
            for end, length in zip(ends, group.lengths, strict=True)
        )
        endpoints = np.array(plan.requests.endpoint)[group.request]
        best = max(sessions, key=lambda part: len(np.unique(endpoints[part])))
        steps = group.request[best]
        waits = [0] * len(steps)
        pool = {"lengths": [len(steps)], "request": steps, "think_ms": waits, "response_ms": waits}
        return group.model_copy(
            update={"sessions": [1], "users": [1], "running": [], "opens": group.opens[best], **pool}
        )

    changes = {
        "edges_s": [0, 0.001],
        "end_s": 600,
        "model": "open",
        "gates": [],
        "break_if": [],
        "collect": [],
    }
    return plan.model_copy(update={**changes, "groups": [reduce(group) for group in plan.groups]})
