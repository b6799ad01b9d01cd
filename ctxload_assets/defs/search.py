"""The searches as the jobs `stress` and `hunt`."""

import sys
from collections.abc import Callable
from pathlib import Path

import dagster as dg
from pydantic import Field

from ctxload_assets.defs.project import ProjectResource
from ctxload_assets.defs.running import DriverConfig, TargetConfig
from ctxload_assets.errors import CtxloadError


class SearchConfig(TargetConfig):
    out: str = Field(description="The folder for the findings, relative to the project.")
    budget_s: float = Field(1200.0, gt=0, description="Stop with the results so far after this long.")


class StressConfig(SearchConfig, DriverConfig):
    resources: list[str] = Field(description="Metrics in ctxload.yaml that give utilizations from 0 to 1.")
    utilization: float = Field(gt=0, lt=1, description="The utilization to reach.")
    servers: dict[str, int] = Field({}, description="A resource's number of servers, where it is not 1.")
    endpoints: list[str] = Field([], description="Mix these endpoints in place of the user groups.")
    max_load: float = Field(20.0, gt=0, description="The ceiling, in multiples of the test's peak requests.")
    seconds: float = Field(10.0, ge=2, description="How long a run measures.")
    warm_up_s: float = Field(4.0, ge=0, description="How long the load runs before that.")


class HuntConfig(SearchConfig):
    requests: int = Field(2000, ge=20, description="The most requests to send.")
    seed: int = Field(0, ge=0, description="The same seed tries the inputs in the same order.")
    slow: list[str] = Field([], description="URLs and rules that count as slow, whatever is measured.")
    fast: list[str] = Field([], description="URLs and rules that count as fast, whatever is measured.")
    spans: str = Field("", description="A file to which the target's spans are exported as OTLP JSON.")
    combining: bool = Field(True, description="Also try new combinations of the logged values.")


class Unfinished(CtxloadError):
    """Fails the Dagster run. The findings so far are in the folder all the same."""


def _teller(context: dg.OpExecutionContext) -> Callable[[str], None]:
    def tell(text: str) -> None:
        context.log.info(text)
        # A search takes minutes, so whoever started it from a terminal sees it move.
        print("".join(filter(str.isprintable, text)), file=sys.stderr, flush=True)

    return tell


def _conclude(
    context: dg.OpExecutionContext, project: ProjectResource, out: Path, summary: str, problem: str | None
) -> None:
    metadata = project.links(out) | {"summary": summary}
    context.log_event(dg.AssetObservation("test_folder", metadata=metadata))
    if problem:
        raise Unfinished(problem, place=out)


@dg.op
def find_worst_mixes(context: dg.OpExecutionContext, config: StressConfig, project: ProjectResource) -> None:
    from ctxload_assets.actions.stress import stress_test
    from ctxload_assets.report.stress import stress_overview

    out, setup = Path(project.folder, config.out), config.setup(project)
    options = config.model_dump(exclude={"test", "target", "out", "driver", "workers"})
    found = stress_test(setup, out, tell=_teller(context), **options)
    _conclude(context, project, out, stress_overview(found)["lead"], found.problem)


@dg.op
def find_slow_inputs(context: dg.OpExecutionContext, config: HuntConfig, project: ProjectResource) -> None:
    from ctxload_assets.actions.hunt import hunt_test
    from ctxload_assets.report.hunt import hunt_overview

    out = Path(project.folder, config.out)
    spans = Path(project.folder, config.spans) if config.spans else None
    options = config.model_dump(exclude={"test", "target", "out", "spans"})
    found = hunt_test(config.setup(project), out, spans=spans, tell=_teller(context), **options)
    _conclude(context, project, out, hunt_overview(found)["lead"], found.problem)


@dg.job(executor_def=dg.in_process_executor)
def stress() -> None:
    """Find the mixes of users that bring each resource to a utilization, and the test's headroom."""
    find_worst_mixes()


@dg.job(executor_def=dg.in_process_executor)
def hunt() -> None:
    """Find the inputs that make the target slow, and the methods to blame."""
    find_slow_inputs()
