"""Look at logs and write a `ctxload.yaml` that fits them."""

import json
import os
from dataclasses import dataclass
from pathlib import Path
from string import Template

import polars as pl

from ctxload_assets.errors import InputError, naming
from ctxload_assets.logs.files import LogFile
from ctxload_assets.logs.formats.catalog import AUTO, format_of
from ctxload_assets.logs.looking import wrong_format
from ctxload_assets.logs.places import find_files, is_remote
from ctxload_assets.logs.reader import Reader
from ctxload_assets.sessions.selection import PATH
from ctxload_assets.settings import SETTINGS_FILE, LogSource
from ctxload_assets.times import DateOrder, zone_named

_FILES_LOOKED_AT, _BYTES_LOOKED_AT = 24, 2**20
_ALIAS_SHARE = 0.8
# Under these, a site's own name has three labels, as in shop.co.uk.
_SECOND_LEVELS = ("co", "com", "org", "net", "ac", "gov", "edu")


@dataclass(frozen=True)
class Survey:
    files: int
    formats: list[str]
    # Each host's share of the requests, and whether it is the main site, a further host or excluded.
    hosts: dict[str, tuple[float, str]]
    notes: list[str]


def init_project(
    folder: Path,
    logs: list[str],
    format: str = AUTO,
    timezone: str = "UTC",
    date_order: DateOrder | None = None,
) -> Survey:
    path, zone = folder / SETTINGS_FILE, zone_named(timezone)
    if path.exists():
        raise InputError(
            "this project exists already", place=path, hint="Edit the file, or choose another folder."
        )
    if not (files := find_files(logs, Path.cwd())):
        hint = "Put the pattern in quotes, like --logs '/var/log/nginx/access.log*'."
        raise InputError(f"no file matches {', '.join(logs)}", hint=hint)
    reader = Reader(LogSource(path=tuple(logs), format=format, date_order=date_order), zone)
    survey = _survey(files, reader)
    by_role = {
        role: [host for host, (_, its) in survey.hosts.items() if its == role] for role in ("main", "further")
    }
    listing = "".join(
        f"#   {host}: {share:.1%}, {role}\n" for host, (share, role) in list(survey.hosts.items())[:30]
    )
    several = len(survey.hosts) > 1
    template = Template(Path(__file__).with_name("new_project.yaml").read_text(encoding="utf-8"))
    text = template.substitute(
        timezone=zone,
        paths=json.dumps([_from_project(pattern, folder) for pattern in logs], ensure_ascii=False),
        format=json.dumps(survey.formats[0] if len(survey.formats) == 1 else AUTO, ensure_ascii=False),
        date_order=f"date_order: {date_order}" if date_order else "# date_order: day-first",
        hosts=(f"{listing}hosts: " if several else "# hosts: ") + json.dumps(by_role),
    )
    folder.mkdir(parents=True, exist_ok=True)
    path.write_text(text, encoding="utf-8")
    return survey


def _from_project(pattern: str, folder: Path) -> str:
    """Logs inside the project are named relative to it, so that it can move."""
    if is_remote(pattern):
        return pattern
    path = Path(os.path.abspath(Path(pattern).expanduser()))  # noqa: PTH100  Links must stay links.
    base = Path(os.path.abspath(folder))  # noqa: PTH100
    return str(path.relative_to(base) if path.is_relative_to(base) and path != base else path)


def _survey(files: list[Path], reader: Reader) -> Survey:
    given, samples, proxied = reader.source.format, [], []
    formats: dict[str, None] = {}
    for path in files[:: -(-len(files) // _FILES_LOOKED_AT)]:
        head = next(iter(LogFile(path, _BYTES_LOOKED_AT)), b"")
        name = reader.recognise(head) if given.lower() == AUTO else given
        if head.strip() and name:
            format = format_of(reader.source, name)
            with naming(path):
                rows, few_addresses = reader.read(head, format)
            if len(rows := rows.filter(pl.col("reason").is_null())):
                formats[name] = None
                samples.append(rows.select("host", PATH))
                proxied.append(few_addresses)
    if not samples:
        raise wrong_format(
            max(files, key=lambda path: path.stat().st_size), reader, "no line of the logs is a request"
        )
    notes = []
    if all(proxied):
        notes.append("Nearly all requests come from a few addresses. If those are proxies, set `client`.")
    return Survey(len(files), list(formats), _hosts(pl.concat(samples)), notes)


def _domain(host: str) -> list[str]:
    labels = host.split(".")
    return labels[-3:] if len(labels) > 2 and labels[-2] in _SECOND_LEVELS else labels[-2:]


def _hosts(requests: pl.DataFrame) -> dict[str, tuple[float, str]]:
    """The busiest host is the main site, and so are others in its domain that serve the same paths."""
    if requests["host"].null_count() > len(requests) / 2:
        return {}
    busiest = (
        requests.drop_nulls().group_by("host").len().sort("len", "host", descending=[True, False])["host"]
    )
    main, own_paths = busiest[0], requests.filter(host=busiest[0])["path"].unique().implode()
    facts = requests.group_by("host").agg(
        share=pl.len() / len(requests), alike=pl.col("path").is_in(own_paths).mean()
    )
    roles = {}
    for host, share, alike in busiest.to_frame().join(facts, "host", maintain_order="left").iter_rows():
        same_site = alike >= _ALIAS_SHARE or host.removeprefix("www.") == main.removeprefix("www.")
        roles[host] = (
            share,
            "excluded" if _domain(host) != _domain(main) else "main" if same_site else "further",
        )
    return roles
