"""Small plans, written as lists of sessions."""

import random
from dataclasses import dataclass, field

from ctxload_assets.documents import Document
from ctxload_assets.tailor.annotating import annotate
from ctxload_assets.tailor.annotations import Annotations
from ctxload_assets.tailor.plan import SAFE_METHODS, GroupPlan, Plan, Recipe, Requests


@dataclass(frozen=True)
class Step:
    """`request` is a method and a URL. The endpoint is the method and the path, unless it is given."""

    request: str
    think_ms: int = 0
    endpoint: str | None = None
    host: str | None = None
    usual: tuple[int, ...] = ()
    response_ms: int = 0

    @property
    def key(self):
        method, url = self.request.split(" ", 1)
        return method, url, self.endpoint or self.request.partition("?")[0], self.host, self.usual


@dataclass(frozen=True)
class Group:
    """`sessions` start in the plan's first steps, and none in the rest."""

    pool: list[list[Step]]
    sessions: list[int]
    users: int | list[int] = 1
    running: list[tuple[float, int, int, float]] = field(default_factory=list)


def build_plan(edges_s, groups, model="open"):
    keys = list(
        dict.fromkeys(step.key for group in groups.values() for steps in group.pool for step in steps)
    )
    methods, urls, names, hosts, usual = zip(*keys, strict=True)
    endpoints, count, rng = ["(rest)", *dict.fromkeys(names)], len(edges_s) - 1, random.Random(0)

    def group_plan(number, name, group):
        steps = [step for session in group.pool for step in session]
        return GroupPlan(
            id=number,
            name=name,
            users=group.users if isinstance(group.users, list) else [group.users] * count,
            sessions=group.sessions + [0] * (count - len(group.sessions)),
            phase=7 * number,
            running=group.running,
            lengths=[len(session) for session in group.pool],
            request=[keys.index(step.key) for step in steps],
            think_ms=[step.think_ms for step in steps],
            response_ms=[step.response_ms for step in steps],
            opens=[0] * len(steps),
        )

    return Plan(
        name="contract",
        seed=0,
        timezone="UTC",
        model=model,
        edges_s=edges_s,
        end_s=edges_s[-1],
        clock=[(0, 0)],
        gates=[],
        break_if=[],
        collect=[],
        endpoints=endpoints,
        start=[],
        skipped=[],
        targets={},
        values={},
        recipes=[Recipe()],
        jitter=[rng.randrange(10_000) / 10_000 for _ in range(211)],
        requests=Requests(
            method=methods,
            url=urls,
            template=[None] * len(keys),
            recipe=[0] * len(keys),
            endpoint=[endpoints.index(name) for name in names],
            host=hosts,
            usual=usual,
            sent=[method in SAFE_METHODS and not host for method, host in zip(methods, hosts, strict=True)],
        ),
        groups=[group_plan(number, *named) for number, named in enumerate(groups.items())],
    )


def annotated(plan, text, folder):
    """`folder` holds the files that the annotations name."""
    document = Document(text, str(folder / "annotations.yaml"))
    annotations = document.validate(Annotations)
    annotations._source = document.source
    plan, notes = annotate(plan, annotations, {group.id: group.name for group in plan.groups})
    assert not notes
    return plan
