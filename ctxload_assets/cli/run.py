"""`run`."""

import tempfile
from contextlib import suppress
from pathlib import Path
from typing import Any

import click

from ctxload_assets.cli.common import (
    PATH,
    folder,
    project_if_any,
    project_option,
    say,
    say_overview,
    say_table,
)
from ctxload_assets.errors import Exit

_SHOWN_ENDPOINTS, _SHOWN_TEXT = 12, 200


@click.command()
@click.argument("test", type=PATH)
@click.option(
    "--target", required=True, metavar="URL", help="Where the load goes. It never comes from the logs."
)
@click.option("--driver", default="locust", show_default=True, metavar="NAME", help="locust, k6 or jmeter.")
@click.option(
    "--scale", default=1.0, type=click.FloatRange(0, 1000, min_open=True), help="Multiply the load."
)
@click.option("--duration", metavar="TIME", help="Stop after this much measuring, such as 2m.")
@click.option(
    "--workers", default=1, type=click.IntRange(1, 256), help="The number of processes that send load."
)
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
    from ctxload_assets.actions.run import plan_for_run
    from ctxload_assets.execute.running import Setup, check_ready, new_run_folder, require_listening
    from ctxload_assets.execute.verdict import load_outcome
    from ctxload_assets.report.run import endpoint_table, gate_table, summary
    from ctxload_assets.times import Duration

    plan, seconds = plan_for_run(test), Duration.parse(duration).total_seconds if duration else 0.0
    setup = Setup(test, options["target"], options["driver"], project=project_if_any())
    check_ready(plan, setup)
    require_listening(setup.target)
    if dry_run:
        return _dry_run(plan, setup)
    from ctxload_assets.defs.launch import execute_step
    from ctxload_assets.defs.tests import NotPassed

    earlier, out = load_outcome(compare) if compare else None, out or new_run_folder(test / "runs")
    paths = {"test": test, "out": out, "compare": compare}
    with suppress(NotPassed):
        config = {name: str(path.absolute()) for name, path in paths.items() if path}
        execute_step(folder(), "load_test", "run_and_judge", seconds=float(seconds), **config, **options)
    outcome = load_outcome(out)
    say_table(endpoint_table(outcome, earlier)[:_SHOWN_ENDPOINTS])
    if outcome.gates:
        say()
        say_table(gate_table(outcome))
    say()
    say_overview(summary(outcome))
    say(f"Report: {out / 'report.html'}")
    return outcome.status


def _dry_run(plan: Any, setup: Any) -> int:
    from ctxload_assets.execute.running import dry_run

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
