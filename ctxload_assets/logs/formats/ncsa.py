"""Common and combined logs, with or without a host name in front, and with any trailing fields.

These are most logs, so their ordinary lines are cut at the quotes, which takes half the time of a
capturing expression. All other lines go through that expression.
"""

from dataclasses import dataclass, replace
from functools import cached_property

import polars as pl

from ctxload_assets.logs.formats.base import LINE, Fields
from ctxload_assets.logs.formats.patterns import QUOTED, Pattern
from ctxload_assets.logs.formats.templates import compile_template


@dataclass(frozen=True)
class Ncsa:
    with_host: bool = False

    @cached_property
    def pattern(self) -> Pattern:
        """nginx's stock format has X-Forwarded-For as the field after the user agent."""
        common = compile_template("%v " * self.with_host + '%h %l %u %t "%r" %>s %b')
        extras = f'(?: "{QUOTED}" "(?P<agent>{QUOTED})"(?: "(?P<forwarded>[^"]*)")?)?'
        return replace(common, regex=common.regex + extras)

    def carry(self, block: bytes, before: str) -> str:
        return ""

    def split(self, lines: pl.DataFrame, before: str) -> Fields:
        part = [pl.col(f"field_{number}") for number in range(9)]
        words = part[0].str.splitn(" ", 2 + self.with_host)
        has_agent = part[2].str.ends_with(" ") & (part[4] == " ") & part[6].is_not_null()
        rows = (
            lines.select(LINE.str.split_exact('"', 8), escapes=LINE.str.contains("\\", literal=True))
            .unnest("line")
            .select(
                *[words.struct[0].alias("host")] * self.with_host,
                address=words.struct[int(self.with_host)],
                time=part[0].str.slice(-28, 26),
                request=part[1],
                status=part[2].str.slice(1, 3),
                agent=pl.when(has_agent).then(part[5]),
                forwarded=pl.when(has_agent & (part[6] == " ") & part[8].is_not_null()).then(part[7]),
                plain=~pl.col("escapes")
                & part[0].str.contains(rf"^(?:[^ ]+ ){{{3 + self.with_host}}}\[[ -Z^-~]{{26}}\] $")
                & part[2].str.contains("^ [0-9]{3} [0-9-]+ ?$"),
            )
        )
        others, rows = (~rows["plain"].fill_null(False)).arg_true(), rows.drop("plain")
        if not len(others):
            return Fields(rows)
        slow = self.pattern.split(lines[others], before).rows
        rows = rows.with_columns(message=False).select(slow.columns)
        return Fields(pl.DataFrame([column.scatter(others, slow[column.name]) for column in rows]))
