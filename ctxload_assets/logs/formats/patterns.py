"""Formats in which one regular expression describes a line: AWS load balancers, HAProxy, and templates."""

from dataclasses import dataclass

import polars as pl

from ctxload_assets.logs.formats.base import LINE, Fields

QUOTED = r'(?:[^"\\]|\\.)*'


@dataclass(frozen=True)
class Pattern:
    regex: str
    duration_unit: str | None = None
    stamped_at_end: bool = False
    messages: str | None = None

    def carry(self, block: bytes, before: str) -> str:
        return ""

    def split(self, lines: pl.DataFrame, before: str) -> Fields:
        rows = lines.select(LINE.str.extract_groups(self.regex)).unnest("line")
        if self.messages and rows["time"].has_nulls():
            rows = rows.with_columns(
                message=rows["time"].is_null() & lines["line"].str.contains(self.messages)
            )
        return Fields(rows, self.duration_unit, self.stamped_at_end)


# The address is all before the last colon, because AWS writes IPv6 addresses without brackets.
_LOAD_BALANCER = (
    r"(?P<time>[0-9]{4}-[^ ]+) [^ ]+ (?P<address>[^ ]+):[0-9]+ [^ ]+ [^ ]+ (?P<duration>[^ ]+) [^ ]+ "
    rf'(?P<status>[^ ]+) [^ ]+ [^ ]+ [^ ]+ "(?P<request>{QUOTED})"(?: "(?P<agent>{QUOTED})")?'
)
ELB = Pattern(f"^{_LOAD_BALANCER}", "s")
ALB = Pattern(f"^[a-z0-9]+ {_LOAD_BALANCER}", "s", stamped_at_end=True)

HAPROXY = Pattern(
    r"(?:^| )(?P<address>[^ ]+):[0-9]+ \[(?P<time>[^\]]+)\] [^ ]+ [^ ]+ (?:-?[0-9]+/){4}"
    r"\+?(?P<duration>-?[0-9]+) (?P<status>-?[0-9]+) (?:[^ ]+ ){6}"
    r'(?:\{[^}]*\} ){0,2}"(?P<request>[^"]*)',
    "ms",
    messages=r"(?:^|\]: )(?:(?i:proxy|server|backend|connect|stopping|pausing|health check) "
    r"|\[(?:NOTICE|WARNING|ALERT)\])|SSL handshake|\] [^ ]+ [^ ]+ (?:-?[0-9]+/){2}\+?[0-9]+ ",
)
