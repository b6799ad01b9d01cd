"""`ctxload.yaml`: what a project reads and how it learns."""

import os
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, Self
from urllib.parse import urlsplit

from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from ctxload_assets.documents import (
    Document,
    Lowered,
    LoweredTexts,
    Model,
    Number,
    Source,
    Span,
    Texts,
    listed,
    read_text,
)
from ctxload_assets.errors import InputError
from ctxload_assets.times import DateOrder, Duration, zone_named

SETTINGS_FILE = "ctxload.yaml"
MAX_ENDPOINTS = 2000
MAX_GROUPS = 200

Zone = Annotated[str, AfterValidator(zone_named)]


def _client_rule(text: str) -> str:
    rule, _, cookie = text.partition(":")
    rule, cookie = rule.strip().lower(), cookie.strip()
    if rule == "cookie" and cookie:
        return f"cookie:{cookie}"
    if rule in ("auto", "address", "forwarded", "session") and not cookie:
        return rule
    raise InputError(f"unknown client {text!r}", hint="Use auto, address, forwarded, session or cookie:NAME.")


class LogSource(Model):
    path: Annotated[Texts, Field(min_length=1)]
    format: str = "auto"
    fields: dict[str, str] = Field(default_factory=dict)
    client: Annotated[str, AfterValidator(_client_rule)] = "auto"
    timezone: Zone | None = None
    date_order: Annotated[DateOrder | None, Lowered] = None
    duration_unit: Annotated[str | None, Lowered, Field(pattern="^(s|ms|us|ns)$")] = None


class Hosts(Model):
    main: LoweredTexts = ()
    further: LoweredTexts = ()


class Exclusions(Model):
    static: bool = True
    health_checks: bool = True
    probes: bool = True
    paths: Texts = ()
    agents: Texts = ()
    methods: Texts = ()


class SessionSettings(Model):
    timeout: Span = Duration(seconds=1800)

    @model_validator(mode="after")
    def _bounded(self) -> Self:
        if not 1 <= self.timeout.total_seconds <= 12 * 3600:
            raise InputError("the session timeout must be between 1 second and 12 hours")
        return self

    @property
    def timeout_ms(self) -> int:
        return round(self.timeout.total_seconds * 1000)


def _endpoint_rule(text: str) -> str:
    if not (rule := re.fullmatch(r"(?:([A-Za-z]+)\s+)?(/\S*)", text.strip())):
        raise InputError(f"{text!r} is not an endpoint", hint="Write it like 'GET /product/{id}'.")
    return f"{(rule[1] or '*').upper()} {rule[2]}"


class EndpointSettings(Model):
    rules: Annotated[tuple[Annotated[str, AfterValidator(_endpoint_rule)], ...], BeforeValidator(listed)] = ()
    openapi: str | None = None
    max: int = Field(default=500, ge=1, le=MAX_ENDPOINTS)
    min_share: Number = Field(default=0.0005, ge=0, le=1)


class GroupSettings(Model):
    k: int = Field(default=20, ge=1, le=MAX_GROUPS)
    initial_weeks: int = Field(default=4, ge=1, le=52)
    outlier_quantile: Number = Field(default=0.95, gt=0, le=1)
    radius_tolerance: Number = Field(default=1.1, ge=1)
    min_new_group: int = Field(default=500, ge=1)
    min_new_share: Number = Field(default=0.01, ge=0, le=1)
    max: int = Field(default=40, ge=1, le=MAX_GROUPS)
    names: dict[int, str] = Field(default_factory=dict)


class Privacy(Model):
    min_visitors: int = Field(default=3, ge=1, le=50)
    replace_parameters: LoweredTexts = ()
    keep_parameters: LoweredTexts = ()


class ForecastSettings(Model):
    forecaster: str = "default"
    custom: dict[str, str] = Field(default_factory=dict)
    total_only: bool = False


def http_url(text: str) -> str:
    parts = urlsplit(text)
    if parts.scheme not in ("http", "https") or not parts.hostname or parts.port == 0:
        raise InputError(f"{text!r} is not an HTTP address", hint="Write it like http://localhost:8080.")
    return text


Url = Annotated[str, AfterValidator(http_url)]


class Influx(Model):
    url: Url
    database: str
    org: str = "-"
    token_env: str | None = None


class InfluxFacet(Model):
    measurement: str
    field: str = "value"
    tags: dict[str, str] = Field(default_factory=dict)


def _measurement(value: Any) -> Any:
    return {"measurement": value} if isinstance(value, str) else value


_Measurement = Annotated[InfluxFacet, BeforeValidator(_measurement, json_schema_input_type=InfluxFacet | str)]


class ContextSettings(Model):
    files: Texts = ()
    holidays: Texts = ()
    influxdb: dict[str, _Measurement] = Field(default_factory=dict)


class LoadHistory(Model):
    file: str | None = None
    influxdb: _Measurement | None = None


class PrometheusQuery(Model):
    url: Url
    query: str


class Metric(Model):
    url: Url | None = None
    prometheus: PrometheusQuery | None = None
    influxdb: str | None = None
    command: str | tuple[str, ...] | None = None

    @model_validator(mode="after")
    def _one_source(self) -> Self:
        if len(self.model_fields_set) != 1:
            raise InputError("a metric needs one of `url`, `prometheus`, `influxdb` and `command`")
        return self


def _sources(value: Any) -> Any:
    return [{"path": source} if isinstance(source, str) else source for source in listed(value)]


class Settings(Model):
    timezone: Zone = "UTC"
    logs: Annotated[
        tuple[LogSource, ...], BeforeValidator(_sources, json_schema_input_type=list[LogSource | str])
    ] = ()
    hosts: Hosts = Field(default_factory=Hosts)
    exclude: Exclusions = Field(default_factory=Exclusions)
    sessions: SessionSettings = Field(default_factory=SessionSettings)
    endpoints: EndpointSettings = Field(default_factory=EndpointSettings)
    groups: GroupSettings = Field(default_factory=GroupSettings)
    privacy: Privacy = Field(default_factory=Privacy)
    forecast: ForecastSettings = Field(default_factory=ForecastSettings)
    context: ContextSettings = Field(default_factory=ContextSettings)
    history: LoadHistory = Field(default_factory=LoadHistory)
    schedule: str = Field(default="0 7 * * 1", pattern=r"^\S+( +\S+){4}$")
    cluster: str | None = None
    influxdb: Influx | None = None
    export_to_influxdb: bool = False
    annotations: str | None = None
    scenarios: Texts = ()
    plugins: str | None = None
    configure: str | tuple[str, ...] | None = None
    metrics: dict[str, Metric] = Field(default_factory=dict)

    @model_validator(mode="after")
    def _influxdb_is_named(self) -> Self:
        used = (
            self.context.influxdb
            or self.history.influxdb
            or self.export_to_influxdb
            or any(one.influxdb for one in self.metrics.values())
        )
        if used and self.influxdb is None:
            raise InputError(
                "InfluxDB is used but not named", hint="Add `influxdb: {url: ..., database: ...}`."
            )
        return self


def project_folder(given: Path | None = None) -> Path:
    return Path(given or os.environ.get("CTXLOAD_PROJECT") or ".").expanduser().resolve()


@dataclass(frozen=True)
class Project:
    folder: Path
    settings: Settings
    source: Source

    @classmethod
    def open(cls, folder: Path) -> Self:
        path = folder / SETTINGS_FILE
        if not path.is_file():
            hint = "Make one with `ctxload init DIR --logs GLOB`, or point at one with --project."
            raise InputError(f"no {SETTINGS_FILE} here", place=folder, hint=hint)
        document = Document(read_text(path), str(path))
        return cls(folder, document.validate(Settings), document.source)

    @property
    def zone(self) -> str:
        return self.settings.timezone
