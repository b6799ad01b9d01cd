"""Scripts, which are sessions of chosen inputs, and how the Locust driver plays them one request at a time."""

import secrets
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

from ctxload_assets.drivers.base import request_timeout_s
from ctxload_assets.errors import CtxloadError, InputError
from ctxload_assets.execute.setup import Setup
from ctxload_assets.execute.tracing import traced
from ctxload_assets.search.budget import Budget, Halted
from ctxload_assets.search.hunt.inputs import PLACEHOLDER, Input, names_in
from ctxload_assets.search.plans import Step, derived, group_playing
from ctxload_assets.tailor.plan import Plan, Requests, Template
from ctxload_assets.tailor.templates import ENCODE, compact

SCRIPT_LENGTH = 25
_REPRODUCE_S = 60.0
# This many in a row without an answer, or with a 5xx, mean that the target is gone.
_SILENT, _FAILED = 5, 40
Script = list[Input]


@dataclass(frozen=True)
class Answer:
    """`timing` is the `Server-Timing` header, and `trace` the trace id that went with the request."""

    input: Input
    ms: float
    ok: bool = True
    timing: str = ""
    trace: str = ""


class Player(Protocol):
    sent: int

    def play(self, inputs: Sequence[Input], most_requests: int) -> Iterator[Answer]:
        """The answers to as many of the inputs as `most_requests` allow, logins included."""


class Scripting:
    def __init__(self, plan: Plan, inputs: Sequence[Input]) -> None:
        self.plan = plan
        opened = any(any(group.opens) for group in plan.groups)
        self.start = plan.start if opened else []
        self._givers: dict[str, Input] = {}
        for one in inputs:
            for name in self._gives(one.request):
                if name not in self._needs(one):
                    self._givers.setdefault(name, one)

    def _gives(self, request: int) -> list[str]:
        return [one.name for one in self.plan.recipes[self.plan.requests.recipe[request]].extract]

    def _needs(self, one: Input) -> list[str]:
        recipe = self.plan.recipes[self.plan.requests.recipe[one.request]]
        names = [*PLACEHOLDER.findall(one.url), *names_in(recipe.body, *(text for _, text in recipe.headers))]
        return [name for name in names if name not in self.plan.values]

    def _with_givers(self, one: Input, known: set[str]) -> Script:
        """The input, after the requests whose answers hold the tokens and ids that it needs."""
        steps = []
        for name in self._needs(one):
            if name not in known and name in self._givers:
                known.add(name)
                steps += self._with_givers(self._givers[name], known)
        known.update(self._gives(one.request))
        return [*steps, one]

    def scripts(self, inputs: Sequence[Input], most_requests: int) -> list[Script]:
        scripts = []
        for first in range(0, len(inputs), SCRIPT_LENGTH):
            known = {name for request in self.start for name in self._gives(request)}
            chosen = inputs[first : first + SCRIPT_LENGTH]
            steps = [step for one in chosen for step in self._with_givers(one, known)]
            if steps := steps[: max(0, most_requests - len(self.start))]:
                scripts.append(steps)
                most_requests -= len(self.start) + len(steps)
        return scripts

    def plan_for(self, scripts: Sequence[Script], seconds: float, traces: Sequence[str] = ()) -> Plan:
        """One user plays the scripts in turn. Their n-th input is the request `len(start) + n`."""
        old, recipes = self.plan.requests, list(self.plan.recipes)
        inputs = [one for script in scripts for one in script]
        rows = [*self.start, *(one.request for one in inputs)]
        columns = {name: [column[row] for row in rows] for name, column in old}
        for number, one in enumerate(inputs):
            recipe, pins, at = recipes[old.recipe[one.request]], dict(one.pins), len(self.start) + number
            parts = PLACEHOLDER.split(one.url)
            template: Template = [(part, "url") if place % 2 else part for place, part in enumerate(parts)]
            columns["url"][at] = old.url[one.request] if len(parts) > 1 else one.url
            columns["template"][at] = compact(template) if len(parts) > 1 else None
            if pins or traces:
                traced_by = (
                    [("traceparent", [f"00-{traces[number]}-{traces[number][:16]}-01"])] if traces else []
                )
                changes = {"body": _filled(recipe.body, pins), "headers": [*recipe.headers, *traced_by]}
                columns["recipe"][at] = len(recipes)
                recipes.append(recipe.model_copy(update=changes))
        numbers = iter(range(len(self.start), len(rows)))
        pool = [[Step(next(numbers), opens=int(bool(self.start))) for _ in script] for script in scripts]
        table = {"requests": Requests(**columns), "recipes": recipes, "start": list(range(len(self.start)))}
        return derived(
            self.plan, [group_playing(pool, 0, "hunt")], seconds, model="closed", jitter=[0.0], **table
        )

    def reproduction(self, inputs: Sequence[Input], mean_ms: float) -> Plan:
        """One user repeats the script for a minute."""
        plan = self.plan_for(self.scripts(inputs, 10 * SCRIPT_LENGTH), _REPRODUCE_S)
        times = max(1, int(_REPRODUCE_S * 1000 / (1.25 * mean_ms * len(plan.requests.url))))
        changes = {
            "groups": [plan.groups[0].model_copy(update={"sessions": [times]})],
            "jitter": [number / times for number in range(times)],
        }
        return plan.model_copy(update=changes)


def _filled(template: Template | None, pins: dict[str, str]) -> Template | None:
    if template is None:
        return None
    return compact(
        [
            part if isinstance(part, str) or part[0] not in pins else ENCODE[part[1]](pins[part[0]])
            for part in template
        ]
    )


@dataclass
class LivePlayer:
    scripting: Scripting
    setup: Setup
    budget: Budget
    tracing: bool = False
    sent: int = 0

    def play(self, inputs: Sequence[Input], most_requests: int) -> Iterator[Answer]:
        self.budget.require()
        if not (scripts := self.scripting.scripts(inputs, most_requests)):
            return
        steps = [one for script in scripts for one in script]
        traces = [secrets.token_hex(16) for _ in steps] if self.tracing else []
        plan = self.scripting.plan_for(scripts, self.budget.left_s, traces)
        # Failures are held back until a good answer shows that the target is still there.
        held: list[Answer] = []
        silent = failed = 0
        try:
            with (
                tempfile.TemporaryDirectory() as scratch,
                closing(traced(plan, self.setup, Path(scratch))) as lines,
            ):
                for line in lines:
                    self.sent += 1
                    if line["ms"] is None:
                        continue
                    answered, number = bool(line["status"]), line["request"] - len(plan.start)
                    silent = 0 if answered else silent + 1
                    failed = failed + 1 if line["problem"] and not 0 < line["status"] < 500 else 0
                    if silent >= _SILENT or failed >= _FAILED:
                        cause = f"the target has gone down: {failed} requests in a row got {line['problem']}"
                        raise Halted(cause, place=self.setup.target)
                    if number >= 0 and (answered or line["ms"] > 900 * request_timeout_s()):
                        trace = traces[number] if traces else ""
                        held.append(
                            Answer(
                                steps[number], line["ms"], not line["problem"], line.get("timing", ""), trace
                            )
                        )
                    if not failed:
                        yield from held
                        held.clear()
        except InputError as error:
            raise Halted(f"the target has gone down: {error.cause}", place=error.place) from None
        except CtxloadError as error:
            raise Halted(error.cause, place=error.place) from None
        yield from held
