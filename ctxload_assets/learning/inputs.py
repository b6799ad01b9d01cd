"""What learning depends on: the settings that matter, the user's endpoint rules, and a week's lines."""

import polars as pl

from ctxload_assets.logs.ledger import Ledger
from ctxload_assets.sessions.endpoints import Catalog, parse_rules
from ctxload_assets.sessions.openapi import load_openapi, operations
from ctxload_assets.sessions.selection import Requests, select_requests
from ctxload_assets.settings import Project, Settings
from ctxload_assets.store.files import fingerprint

# Raised when URLs are concealed more strictly, so that the next learning goes over the stored weeks again.
CONCEALING = 2


def endpoint_rules(project: Project) -> Catalog:
    settings = project.settings.endpoints
    described = operations(load_openapi(project.folder / settings.openapi)) if settings.openapi else {}
    return parse_rules([*settings.rules, *described])


def _chosen(settings: Settings, **parts: bool | set[str]) -> object:
    """Defaults are left out, so that a release that adds a setting does not outdate any store."""
    chosen = settings.model_dump(include=parts, exclude_defaults=True)
    return {name: value for name, value in chosen.items() if value}


def request_settings(settings: Settings) -> str:
    return fingerprint(
        _chosen(settings, timezone=True, hosts=True, exclude=True, sessions=True, privacy={"min_visitors"})
    )


def group_settings(project: Project) -> str:
    """The settings under which a group id has its meaning."""
    settings = project.settings
    groups = set(type(settings.groups).model_fields) - {"names"}
    chosen = _chosen(settings, groups=groups, endpoints={"max", "min_share"})
    return fingerprint(request_settings(settings), chosen, [rule.name for rule in endpoint_rules(project)])


def learning_settings(project: Project) -> str:
    return fingerprint(group_settings(project), _chosen(project.settings, privacy=True))


def read_requests(
    ledger: Ledger, start: int, end: int, settings: Settings
) -> tuple[Requests, dict[str, int]]:
    blocks = ledger.between(start, end) or list(ledger.blocks.values())[:1]
    lines = ledger.scan(blocks)
    return select_requests(lines.filter(pl.col("time").is_between(start, end, closed="left")), settings)
