"""Which column or JSON key holds which field, by its usual names or by the user's map."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass

import polars as pl

from ctxload_assets.errors import InputError, suggest
from ctxload_assets.logs.formats.base import Fields
from ctxload_assets.tabular import column_key

# Spelled without separators, the likeliest first.
_USUAL = {
    "time": "time timestamp ts datetime timeiso8601 timelocal msec start starttime eventtime eventtimestamp"
    " requesttimestamp createdat timeutc",
    "date": "date datelocal day",
    "end": "end endtime",
    "duration": "requesttime durationms responsetimems latencyms timetakenms elapsedms requesttimems durations"
    " durationus durationns timetaken duration responsetime latency elapsed",
    "method": "method requestmethod httpmethod csmethod verb httprequestmethod httprequestrequestmethod",
    "url": "url requesturi requesturl uri path requestpath csuristem csuri urloriginal urlpath httpurl"
    " httprequestrequesturl pagelocation pageurl pagepath page endpoint resource service",
    "request": "request requestline",
    "query": "query querystring args csuriquery urlquery parameter parameters",
    "host": "xhostheader httphost cshost requesthost vhost host hostname domain servername",
    "status": "status statuscode response responsecode responsestatus httpstatus scstatus code"
    " httpresponsestatuscode httprequeststatus",
    "address": "clientip ip remoteaddr remoteip cip ipaddress clientaddress clientaddr remoteaddress address"
    " remotehost sourceip srcip httprequestremoteip client clientid visitor visitorid userid user",
    "forwarded": "xforwardedfor httpxforwardedfor forwardedfor xff csxforwardedfor xrealip httpxrealip",
    "agent": "useragent httpuseragent csuseragent agent ua useragentoriginal httprequestuseragent",
    "session": "session sessionid sid jsessionid cookiesessionid cookiesession",
    "cookie": "cookie cookies httpcookie cscookie",
}
_UNIT_OF = {"requesttime": "s", "durations": "s"}


def _bare(name: str) -> str:
    return column_key(name).replace("_", "")


@dataclass(frozen=True)
class Naming:
    columns: Mapping[str, str]

    @classmethod
    def of(cls, names: Iterable[str], given: Mapping[str, str]) -> "Naming":
        present = {_bare(name): name for name in reversed(list(names))}
        columns = {field: present[_bare(name)] for field, name in given.items() if _bare(name) in present}
        free = {key: name for key, name in present.items() if name not in columns.values()}
        for field, usual in _USUAL.items():
            if field not in given and (key := next((key for key in usual.split() if key in free), None)):
                columns[field] = free[key]
        # Elsewhere `id` numbers the rows, but in the request log of Hidiroglu (2019, 4.3) it is the session.
        if {"id", "start"} <= free.keys() and free.keys() & {"service", "end"}:
            columns.setdefault("session", free["id"])
        # With nothing else to tell clients apart, `host` has its meaning in the common log format.
        if not columns.keys() & {"address", "session"} and "host" in free and "host" not in given:
            columns["address"] = free["host"]
            columns = {
                field: name for field, name in columns.items() if (field, name) != ("host", free["host"])
            }
        if "time" not in columns and "date" in columns:
            columns["time"] = columns.pop("date")
        if "request" in columns and "url" not in given and ("url" not in columns or "query" not in columns):
            whole_url = "url" in columns and _bare(columns["url"]) not in ("uri", "path", "service")
            columns.pop("request" if whole_url else "url", None)
        return cls(columns)

    @property
    def usable(self) -> bool:
        return "time" in self.columns and bool(self.columns.keys() & {"url", "request"})

    def require(self, given: Mapping[str, str], names: Iterable[str]) -> None:
        for field, name in given.items():
            if field not in self.columns:
                raise InputError(f"no column {name!r} for the field {field!r}", hint=suggest(name, names))

    def fields(self, rows: pl.DataFrame) -> Fields:
        """`rows` has a column for each named field."""
        if "address" in self.columns:
            rows = rows.with_columns(without_port(pl.col("address")))
        duration = _bare(self.columns.get("duration", ""))
        unit = _UNIT_OF.get(duration, duration[-2:] if duration[-2:] in ("ms", "us", "ns") else None)
        # nginx stamps a line when the response is complete, and only nginx calls the duration so.
        at_end = duration == "requesttime" and not _bare(self.columns.get("time", "")).startswith("start")
        return Fields(rows, unit, at_end)


def without_port(address: pl.Expr) -> pl.Expr:
    return address.str.replace(r"^([0-9]+\.[0-9]+\.[0-9]+\.[0-9]+|\[.*\]):[0-9]+$", "$1")
