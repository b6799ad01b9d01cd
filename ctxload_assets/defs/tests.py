"""Tailoring and running tests: the jobs `tailored_test` and `load_test`, and an asset per listed scenario."""

import re
from pathlib import Path
from typing import Any

import dagster as dg
from pydantic import Field

from ctxload_assets.defs.context import context_assets
from ctxload_assets.defs.project import ProjectResource
from ctxload_assets.documents import read_text
from ctxload_assets.errors import CtxloadError
from ctxload_assets.logs.places import find_files
from ctxload_assets.settings import SETTINGS_FILE, Project
from ctxload_assets.times import parse_moment

_NEXT_WEEKS_PEAK = "Given the next week and the number of users set to the maximum"


class TailorConfig(dg.Config):
    scenario: str = Field(
        "", description="A scenario file, relative to the project. Leave it empty to use `text`."
    )
    text: str = Field(_NEXT_WEEKS_PEAK, description="The scenario itself, in LCtL, CDL or BDLT.")
    out: str = Field("", description="The test folder, relative to the project. By default tests/NAME.")
    as_of: str = Field("", description="Take this time for now, and use no later traffic.")
    forecaster: str = Field("", description="default, last-week, perfect, prophet or telescope.")
    seed: int = Field(0, ge=0, description="The same seed draws the same sessions.")


def _report(folder: Path) -> dict[str, Any]:
    return {
        "report": dg.MetadataValue.url((folder / "report.html").as_uri()),
        "folder": dg.MetadataValue.path(folder),
    }


def _tailor(project: Project, config: TailorConfig) -> dg.MaterializeResult[Any]:
    from ctxload_assets.actions.tailor import tailor_test
    from ctxload_assets.scenario.languages import parse_scenario

    path = project.folder / (config.scenario or "scenario")
    scenario = parse_scenario(read_text(path) if config.scenario else config.text, str(path), project)
    out = project.folder / (config.out or f"tests/{path.stem}")
    as_of = parse_moment(config.as_of) if config.as_of else None
    tests = tailor_test(
        project, scenario, out, as_of=as_of, forecaster=config.forecaster or None, seed=config.seed
    )
    metadata: dict[str, Any] = {}
    for folder, overview in tests.items():
        facts = (
            _report(folder)
            | dict(overview["figures"])
            | {"summary": " ".join([overview["lead"], *overview["notes"]])}
        )
        metadata |= {f"{folder.name}: " * (len(tests) > 1) + name: value for name, value in facts.items()}
    return dg.MaterializeResult(metadata=metadata)


_INPUTS = [dg.AssetKey("intensity"), *(asset.key for asset in context_assets)]


@dg.asset(deps=_INPUTS, group_name="tests", kinds={"file"})
def test_folder(config: TailorConfig, project: ProjectResource) -> dg.MaterializeResult[Any]:
    """A load test for any scenario: its plan, its report, and a folder for each load tool."""
    return _tailor(project.open(), config)


def scenario_assets(project: Project | None) -> list[dg.AssetsDefinition]:
    def scenario_asset(name: str, path: Path) -> dg.AssetsDefinition:
        @dg.asset(
            name=name,
            description=f"The test for {path.name}, renewed after each week's learning.",
            deps=_INPUTS,
            group_name="tests",
            kinds={"file"},
        )
        def test(project: ProjectResource) -> dg.MaterializeResult[Any]:
            return _tailor(project.open(), TailorConfig.model_validate({"scenario": str(path)}))

        return test

    paths = find_files(project.settings.scenarios, project.folder) if project else []
    named = {"scenario_" + re.sub(r"[^A-Za-z0-9]+", "_", path.stem): path for path in paths}
    return [scenario_asset(name, path) for name, path in named.items()]


class RunConfig(dg.Config):
    test: str = Field(description="The test folder, relative to the project.")
    target: str = Field(description="Where the load goes, such as http://localhost:8080.")
    driver: str = Field("locust", description="locust, k6 or jmeter.")
    scale: float = Field(1.0, gt=0, le=1000, description="Multiplies the load, to fit a smaller environment.")
    seconds: float = Field(0.0, ge=0, description="Stop after this much measuring. 0 runs the whole test.")
    workers: int = Field(1, ge=1, le=256, description="The number of processes that send the load.")
    compare: str = Field("", description="An earlier run's folder.")
    out: str = Field("", description="The folder for the results. By default a new one in the test's runs.")


class NotPassed(CtxloadError):
    """Fails the Dagster run. The results are in the run's folder all the same."""


@dg.op
def run_and_judge(context: dg.OpExecutionContext, config: RunConfig, project: ProjectResource) -> None:
    from ctxload_assets.actions.run import explore, plan_for_run, results_folder, run_test
    from ctxload_assets.execute.exploration import is_exploration
    from ctxload_assets.execute.setup import Setup

    base = Path(project.folder)
    opened = project.open() if (base / SETTINGS_FILE).exists() else None
    setup = Setup(base / config.test, config.target, config.driver, config.workers, opened)
    plan = plan_for_run(setup.test, config.scale, config.seconds)
    out = base / config.out if config.out else results_folder(plan, setup)
    if is_exploration(plan):
        status, figures = explore(plan, setup, out), {}
    else:
        outcome = run_test(plan, setup, out, compare=base / config.compare if config.compare else None)
        status, figures = outcome.status, outcome.total.model_dump(exclude={"endpoint"}, exclude_none=True)
    context.log_event(dg.AssetObservation("test_folder", metadata=_report(out) | figures))
    if status:
        raise NotPassed("the test did not pass", place=out / "report.html")


@dg.job(executor_def=dg.in_process_executor)
def load_test() -> None:
    """Run a test folder against a target, and judge its gates."""
    run_and_judge()
