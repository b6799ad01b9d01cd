"""The one entry for scenario texts."""

from ctxload_assets.documents import Document
from ctxload_assets.scenario.model import Scenario
from ctxload_assets.settings import Project


def parse_scenario(text: str, name: str, project: Project | None = None) -> Scenario:
    document = Document(text, name)
    return document.validate(Scenario).found_in(document.source)
