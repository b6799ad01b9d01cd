"""Tailoring: the asset behind `tailored_test`, and an asset per listed scenario."""

import re
from itertools import chain, count
from pathlib import Path
from typing import Any

import dagster as dg
from pydantic import Field

from ctxload_assets.defs.context import context_assets
from ctxload_assets.defs.project import ProjectResource
from ctxload_assets.documents import read_text
from ctxload_assets.logs.places import find_files
from ctxload_assets.settings import Project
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


def _tailor(resource: ProjectResource, config: TailorConfig) -> dg.MaterializeResult[Any]:
    from ctxload_assets.actions.tailor import tailor_test
    from ctxload_assets.scenario.languages import parse_scenario

    project = resource.open()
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
            resource.links(folder)
            | dict(overview["figures"])
            | {"summary": " ".join([overview["lead"], *overview["notes"]])}
        )
        metadata |= {f"{folder.name}: " * (len(tests) > 1) + name: value for name, value in facts.items()}
    return dg.MaterializeResult(metadata=metadata)


_INPUTS = [dg.AssetKey("intensity"), *(asset.key for asset in context_assets)]


@dg.asset(deps=_INPUTS, group_name="tests", kinds={"file"})
def test_folder(config: TailorConfig, project: ProjectResource) -> dg.MaterializeResult[Any]:
    """A load test for any scenario: its plan, its report, and a folder for each load tool."""
    return _tailor(project, config)


def scenario_assets(project: Project | None) -> list[dg.AssetsDefinition]:
    def scenario_asset(name: str, path: Path) -> dg.AssetsDefinition:
        @dg.asset(
            name=_asset_name(name),
            description=f"The test for {path.name}, renewed after each week's learning.",
            deps=_INPUTS,
            group_name="tests",
            kinds={"file"},
        )
        def test(project: ProjectResource) -> dg.MaterializeResult[Any]:
            return _tailor(
                project, TailorConfig.model_validate({"scenario": str(path), "out": f"tests/{name}"})
            )

        return test

    return (
        [scenario_asset(name, path) for name, path in _listed_scenarios(project).items()] if project else []
    )


def _listed_scenarios(project: Project) -> dict[str, Path]:
    """By their tests' names. A pattern that matches nothing is kept, so that its asset fails and says so."""
    paths = (
        path
        for pattern in project.settings.scenarios
        for path in find_files([pattern], project.folder) or [project.folder / pattern]
    )
    named: dict[str, Path] = {}
    for path in dict.fromkeys(paths):
        taken = set(map(_asset_name, named))
        names = chain([path.stem], (f"{path.stem}-{number}" for number in count(2)))
        named[next(name for name in names if _asset_name(name) not in taken)] = path
    return named


def _asset_name(test: str) -> str:
    return "scenario_" + re.sub(r"[^A-Za-z0-9]+", "_", test)
