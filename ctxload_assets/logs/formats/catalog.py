"""The log formats by name. A new format is one entry here."""

from dataclasses import replace

from ctxload_assets.errors import InputError, suggest
from ctxload_assets.logs.formats.base import FIELDS, Format
from ctxload_assets.logs.formats.delimited import Csv, W3c
from ctxload_assets.logs.formats.json_lines import CADDY, TRAEFIK, JsonLines
from ctxload_assets.logs.formats.ncsa import Ncsa
from ctxload_assets.logs.formats.patterns import ALB, ELB, HAPROXY
from ctxload_assets.logs.formats.templates import compile_template, is_template
from ctxload_assets.settings import LogSource

AUTO = "auto"
# Recognition takes the first of the formats that read the most lines.
FORMATS: dict[str, Format] = {
    "combined": Ncsa(),
    "vhost": Ncsa(with_host=True),
    "alb": ALB,
    "elb": ELB,
    "haproxy": HAPROXY,
    "w3c": W3c(),
    "caddy": CADDY,
    "traefik": TRAEFIK,
    "json": JsonLines(),
    "csv": Csv(),
}
ALIASES = {
    "common": "combined",
    "nginx": "combined",
    "apache": "combined",
    "vhost_combined": "vhost",
    "iis": "w3c",
    "cloudfront": "w3c",
    "nginx-json": "json",
    "tsv": "csv",
    "parquet": "csv",
}


def format_of(source: LogSource, name: str) -> Format:
    """The format with this name or template, with the source's own field map."""
    given = {field.lower(): column for field, column in source.fields.items()}
    for field in given:
        if field not in FIELDS:
            raise InputError(f"unknown field {field!r}", hint=suggest(field, FIELDS))
    if is_template(name):
        return compile_template(name, source.client.partition(":")[2] or None)
    found = FORMATS.get(ALIASES.get(name.lower(), name.lower()))
    if found is None:
        raise InputError(f"unknown log format {name!r}", hint=suggest(name, [AUTO, *FORMATS, *ALIASES]))
    if isinstance(found, Csv | W3c | JsonLines):
        return replace(found, given={**found.given, **given})
    return found
