"""The one entry for scenario texts, in any of the three languages."""

import re

from pydantic import ValidationError

from ctxload_assets.documents import Document, describe_problem
from ctxload_assets.errors import InputError
from ctxload_assets.scenario.cdl import Cdl
from ctxload_assets.scenario.model import Scenario
from ctxload_assets.scenario.plugins import load_plugins
from ctxload_assets.settings import Project

_YAML_START = re.compile(
    r"(?:\s*#[^\n]*\n)*+\s*(?:---|[{%]|- |[\"']?[A-Za-z][\w -]{0,20}?[\"']?\s*:(?!\d)|$)"
)


def parse_scenario(text: str, name: str, project: Project | None = None) -> Scenario:
    """With a project, its plug-ins are loaded first."""
    if project and project.settings.plugins:
        load_plugins(project.folder / project.settings.plugins)
    text = text.lstrip("\ufeff")
    if not _YAML_START.match(text + "\n"):
        from ctxload_assets.scenario.bdlt import parse_bdlt
        from ctxload_assets.scenario.phrase import parse_phrase

        return parse_phrase(text, name) or parse_bdlt(text, name)
    document = Document(text, name)
    if (
        not document.source.words.keys() & {"forecast_options", "measurement"}
        or "aggregation" in document.source.words
    ):
        return document.validate(Scenario).found_in(document.source)
    try:
        return document.validate(Cdl).scenario().found_in(document.source)
    except ValidationError as error:
        raise InputError(describe_problem(error.errors()[0]), place=name) from None
