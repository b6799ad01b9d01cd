"""Logs with a header that names the columns: CSV and its kin, and W3C extended logs (IIS, CloudFront)."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace

import polars as pl

from ctxload_assets.errors import InputError
from ctxload_assets.logs.formats.base import LINE, Fields
from ctxload_assets.logs.formats.names import Naming
from ctxload_assets.tabular import HEADER_WITHIN, find_header

_W3C_HEADER = "#Fields:"


def _cells(lines: pl.DataFrame, separator: str, names: list[str], naming: Naming) -> pl.DataFrame:
    """The named fields of each line. The last cell takes what is left of the line."""
    if separator != " " and not lines["line"].str.contains('"', literal=True).any():
        cells = lines.select(LINE.str.splitn(separator, len(names))).unnest("line")
        cleaned = pl.all().str.strip_chars()
    else:
        mark = pl.escape_regex(separator)
        cell, gap = f'( *"(?:[^"]|"")*" *|[^{mark}]*)', mark
        if separator == " ":
            cell, gap = '("[^"]*"|[^ ]+)', " +"
        regex = f"^{cell}" + f"(?:{gap}{cell})?" * (len(names) - 2) + f"(?:{gap}(.*))?$"
        cells = lines.select(LINE.str.extract_groups(regex)).unnest("line")
        bare = pl.all().str.strip_chars()
        unquoted = bare.str.strip_prefix('"').str.strip_suffix('"').str.replace_all('""', '"', literal=True)
        cleaned = pl.when(bare.str.starts_with('"')).then(unquoted).otherwise(bare)
    rows = cells.select(pl.nth(names.index(name)).alias(key) for key, name in naming.columns.items())
    last = cells.to_series(-1).str.strip_chars().str.strip_chars_end(separator)
    shifted = last.str.contains(separator, literal=True) & ~last.str.starts_with('"')
    if separator != " " and names[-1] not in (naming.columns.get("url"), naming.columns.get("agent")):
        rows = rows.with_columns(time=pl.when(~shifted.fill_null(False)).then("time"))
    return rows.select(cleaned)


@dataclass(frozen=True)
class Csv:
    given: Mapping[str, str] = field(default_factory=dict)

    def _header(self, lines: list[str]) -> tuple[int, str, list[str]] | None:
        return find_header(lines, lambda keys: Naming.of(keys, self.given).usable)

    def carry(self, block: bytes, before: str) -> str:
        if before:
            return before
        lines = block[: 2**16].decode(errors="replace").splitlines()
        found = self._header(lines)
        return lines[found[0]] if found else ""

    def split(self, lines: pl.DataFrame, before: str) -> Fields:
        head = [before] if before else lines["line"].head(HEADER_WITHIN).to_list()
        if not (found := self._header(head)):
            raise InputError(
                "found no header row with a time and a URL column",
                hint="Name the columns time and url, or map your names in ctxload.yaml, "
                "like `fields: {time: when, url: page}`.",
            )
        index, separator, names = found
        naming = Naming.of(names, self.given)
        naming.require(self.given, names)
        title = pl.int_range(pl.len()) < (0 if before else index)
        header = title | (LINE.str.strip_prefix("\ufeff") == head[index])
        marks = lines.select(header=header)
        return naming.fields(_cells(lines, separator, names, naming).hstack(marks))


@dataclass(frozen=True)
class W3c:
    given: Mapping[str, str] = field(default_factory=dict)

    def carry(self, block: bytes, before: str) -> str:
        start = block.rfind(_W3C_HEADER.encode())
        return before if start < 0 else block[start : start + 2**13].decode(errors="replace").splitlines()[0]

    def split(self, lines: pl.DataFrame, before: str) -> Fields:
        """A server that restarts writes a new header, and its columns may differ from the last one's."""
        headers = pl.when(LINE.str.starts_with(_W3C_HEADER)).then(LINE).forward_fill().fill_null(before)
        parts = []
        fields = Fields(pl.DataFrame())
        for part in lines.with_columns(names=headers).with_row_index().partition_by("names"):
            names = part["names"][0].removeprefix(_W3C_HEADER).split()
            naming = Naming.of(names, self.given)
            rows = part.select("index", time=pl.lit(None, pl.String))
            if naming.usable:
                separator = "\t" if part["line"].str.contains("\t", literal=True).any() else " "
                fields = naming.fields(_cells(part, separator, names, naming))
                rows = fields.rows.with_columns(part["index"])
                # CloudFront follows the W3C draft and logs seconds. IIS logs milliseconds.
                unit = fields.duration_unit or ("s" if "x-edge-location" in names else "ms")
                zone = None if "time-local" in names else "UTC"
                fields = replace(fields, duration_unit=unit, stamped_at_end=True, zone=zone)
            parts.append(rows)
        return replace(fields, rows=pl.concat(parts, how="diagonal").sort("index").drop("index"))
