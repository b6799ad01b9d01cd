"""`run`."""

import tempfile
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from ctxload_assets.cli.common import (
    PATH,
    driver_option,
    folder,
    project_if_any,
    project_option,
    say,
    say_result,
    target_option,
    workers_option,
)
from ctxload_assets.errors import Exit

if TYPE_CHECKING:
    from ctxload_assets.execute.setup import Setup
    from ctxload_assets.tailor.plan import Plan

_SHOWN_ENDPOINTS, _SHOWN_TEXT = 12, 200


@click.command()
@click.argument("test", type=PATH)
@target_option
@driver_option
@click.option(
    "--scale", default=1.0, type=click.FloatRange(0, 1000, min_open=True), help="Multiply the load."
)
@click.option("--duration", metavar="TIME", help="Stop after this much measuring, such as 2m.")
@workers_option
@click.option("--compare", type=PATH, metavar="RUN", help="An earlier run's folder.")
@click.option(
    "--out", type=PATH, metavar="DIR", help="The results' folder. By default a new one in TEST/runs."
)
@click.option("--dry-run", is_flag=True, help="Walk one session per group, and show each request and answer.")
@project_option
def run(
    test: Path, duration: str | None, compare: Path | None, out: Path | None, dry_run: bool, **options: Any
) -> int:
    """Run a test and judge its gates."""
    from ctxload_assets.actions.run import plan_for_run, results_folder
    from ctxload_assets.execute import exploration
    from ctxload_assets.execute.setup import Setup, check_ready, require_listening
    from ctxload_assets.execute.verdict import load_outcome
    from ctxload_assets.report.exploration import exploration_overview, exploration_table
    from ctxload_assets.report.run import endpoint_table, gate_table, summary
    from ctxload_assets.times import Duration

    seconds = float(Duration.parse(duration).total_seconds) if duration else 0.0
    plan = plan_for_run(test, options["scale"], seconds)
    setup = Setup(test, options["target"], options["driver"], project=project_if_any())
    if dry_run:
        return _dry_run(plan, setup)
    check_ready(plan, setup)
    exploration.require_command(plan, setup)
    if not plan.experiments:
        require_listening(setup.target)
    from ctxload_assets.defs.launch import execute_step
    from ctxload_assets.defs.running import NotPassed

    earlier, out = load_outcome(compare) if compare else None, out or results_folder(plan, setup)
    paths = {"test": test, "out": out, "compare": compare}
    with suppress(NotPassed):
        config = {name: str(path.absolute()) for name, path in paths.items() if path}
        execute_step(folder(), "load_test", "run_and_judge", seconds=seconds, **config, **options)
    if exploration.is_exploration(plan):
        results = exploration.results(plan, out)
        tables, overview = [exploration_table(results)], exploration_overview(plan.name, results)
        status = exploration.status(results)
    else:
        outcome = load_outcome(out)
        tables = [endpoint_table(outcome, earlier)[:_SHOWN_ENDPOINTS], gate_table(outcome)]
        overview, status = summary(outcome), outcome.status
    say_result(overview, out, *tables)
    return status


def _dry_run(plan: "Plan", setup: "Setup") -> int:
    from ctxload_assets.execute.tracing import dry_run

    with tempfile.TemporaryDirectory() as scratch:
        steps = dry_run(plan, setup, Path(scratch))
    for group in plan.groups:
        say(f"Group {group.id} {group.name}")
        for step in (step for step in steps if step["group"] == group.id):
            answer = (
                f"PROBLEM: {step['problem']}"
                if step["problem"]
                else f"{step['status']} in {step['ms']:.0f} ms"
            )
            say(f"  {plan.requests.method[step['request']]} {step['url']}  ->  {answer}")
            for part in filter(step.get, ("headers", "body", "answer")):
                say(f"      {part}: {' '.join(step[part].split())[:_SHOWN_TEXT]}")
    problems = sum(bool(step["problem"]) for step in steps)
    say(f"{len(steps)} requests, {problems} with a problem.")
    if unsent := {
        plan.endpoints[at]
        for at, sent in zip(plan.requests.endpoint, plan.requests.sent, strict=True)
        if not sent
    }:
        say(f"Not sent, or not always: {', '.join(sorted(unsent))}")
    return Exit.GATE_FAILED if problems else Exit.DONE
