"""Running a test: the job `load_test`, and what the searches share with it."""

from pathlib import Path
from typing import TYPE_CHECKING

import dagster as dg
from pydantic import Field

from ctxload_assets.defs.project import ProjectResource
from ctxload_assets.errors import CtxloadError
from ctxload_assets.settings import SETTINGS_FILE

if TYPE_CHECKING:
    from ctxload_assets.execute.setup import Setup


class TargetConfig(dg.Config):
    test: str = Field(description="The test folder, relative to the project.")
    target: str = Field(description="Where the load goes, such as http://localhost:8080.")

    def setup(self, project: ProjectResource) -> "Setup":
        """A test runs without a project too, unless it names metrics."""
        from ctxload_assets.execute.setup import Setup

        opened = project.open() if Path(project.folder, SETTINGS_FILE).exists() else None
        driving = self.model_dump(include={"driver", "workers"})
        return Setup(Path(project.folder, self.test), self.target, project=opened, **driving)


class DriverConfig(TargetConfig):
    driver: str = Field("locust", description="locust, k6 or jmeter.")
    workers: int = Field(1, ge=1, le=256, description="The number of processes that send the load.")


class RunConfig(DriverConfig):
    scale: float = Field(1.0, gt=0, le=1000, description="Multiplies the load, to fit a smaller environment.")
    seconds: float = Field(0.0, ge=0, description="Stop after this much measuring. 0 runs the whole test.")
    compare: str = Field("", description="An earlier run's folder.")
    out: str = Field("", description="The folder for the results. By default a new one in the test's runs.")


class NotPassed(CtxloadError):
    """Fails the Dagster run. The results are in the run's folder all the same."""


@dg.op
def run_and_judge(context: dg.OpExecutionContext, config: RunConfig, project: ProjectResource) -> None:
    from ctxload_assets.actions.run import explore, plan_for_run, results_folder, run_test
    from ctxload_assets.execute.exploration import is_exploration

    base, setup = Path(project.folder), config.setup(project)
    plan = plan_for_run(setup.test, config.scale, config.seconds)
    out = base / config.out if config.out else results_folder(plan, setup)
    if is_exploration(plan):
        status, figures = explore(plan, setup, out), {}
    else:
        outcome = run_test(plan, setup, out, compare=base / config.compare if config.compare else None)
        status, figures = outcome.status, outcome.total.model_dump(exclude={"endpoint"}, exclude_none=True)
    context.log_event(dg.AssetObservation("test_folder", metadata=project.links(out) | figures))
    if status:
        raise NotPassed("the test did not pass", place=out / "report.html")


@dg.job(executor_def=dg.in_process_executor)
def load_test() -> None:
    """Run a test folder against a target, and judge its gates."""
    run_and_judge()
