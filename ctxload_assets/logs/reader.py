"""A block of lines in, one row per line out: a request, or the reason why it is none."""

from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property

import polars as pl
import polars_hash  # noqa: F401  Registers `nchash`. Polars' own hash may change with any release.

from ctxload_assets.errors import InputError
from ctxload_assets.logs.files import MAX_LINE_BYTES, lines_of
from ctxload_assets.logs.formats.base import LINE, MS_PER_UNIT, Fields, Format
from ctxload_assets.logs.formats.catalog import FORMATS, format_of
from ctxload_assets.logs.formats.names import without_port
from ctxload_assets.logs.urls import clean_targets
from ctxload_assets.settings import LogSource
from ctxload_assets.store.files import fingerprint
from ctxload_assets.tabular import numbers
from ctxload_assets.time_spellings import with_date
from ctxload_assets.times import DAY_MS, parse_times

NOT_HTTP, BY_AGENT = "no HTTP request", "agent rule"
COMMENTS = ("blank line", "header or comment")
EXCLUDED = (*COMMENTS, "server message", NOT_HTTP, BY_AGENT)
REJECTED = ("line too long", "does not fit the format", "unreadable time", "time out of range")
REASON = pl.Enum(EXCLUDED + REJECTED)
EARLIEST_MS, LATEST_MS = 631_152_000_000, 3_786_912_000_000  # 1990 and 2090
MAX_RESPONSE_MS = 600_000

_MONITORS = (
    "ELB-HealthChecker",
    "kube-probe",
    "GoogleHC",
    "Route53-Health-Check",
    "Consul Health Check",
    "Envoy/HC",
    "HealthCheck",
    "UptimeRobot",
    "Pingdom",
    "Blackbox Exporter",
)
_SESSION_COOKIES = r"(?i:[\w.-]*sess[\w.-]*|(?:[\w.-]*[_.-])?sid)"
_NO_VALUE = ["", "-", "REDACTED"]


@dataclass(frozen=True)
class Reader:
    source: LogSource
    project_zone: str
    key: int = 0
    excluded_agents: tuple[str, ...] = ()

    @cached_property
    def fingerprint(self) -> str:
        """Changes whenever the same line would be read differently."""
        settings = self.source.model_dump(exclude={"path", "timezone"}, exclude_defaults=True)
        return fingerprint(settings, self.source.timezone or self.project_zone, self.excluded_agents)

    def read(self, block: bytes, format: Format, before: str = "") -> tuple[pl.DataFrame, bool]:
        """The block's rows, and whether a few addresses stand for nearly all of its clients.

        `line` is a hash of the line's text. `anonymous` is the client that a request would have
        without its session id, and null in a log that has no such ids.
        """
        lines = lines_of(block)
        too_long = lines["line"].str.len_bytes() > MAX_LINE_BYTES
        fields = format.split(lines["line"].set(too_long, "").to_frame() if too_long.any() else lines, before)
        raw = fields.rows
        timing = self._timing(fields)
        targets = _targets(raw)
        clients, address = self._clients(raw)

        def flag(name: str) -> pl.Expr:
            return pl.lit(raw[name]) if name in raw.columns else pl.lit(False)

        agent = pl.lit(raw["agent"] if "agent" in raw.columns else "", pl.String)
        reasons = {
            "line too long": pl.lit(too_long),
            "header or comment": flag("header") | LINE.str.starts_with("#"),
            "server message": flag("message"),
            "blank line": pl.when(pl.col("time").is_null()).then(LINE).str.contains(r'^[\s,;|"]*$'),
            "does not fit the format": pl.lit(raw["time"]).is_null(),
            "unreadable time": pl.col("time").is_null(),
            "time out of range": ~pl.col("time").is_between(EARLIEST_MS, LATEST_MS),
            NOT_HTTP: pl.col("url").is_null(),
        }
        if self.excluded_agents:
            reasons[BY_AGENT] = agent.str.contains_any(
                list(self.excluded_agents), ascii_case_insensitive=True
            )
        status = pl.lit(raw["status"] if "status" in raw.columns else None).cast(pl.Float32, strict=False)
        rows = pl.concat([lines, timing, targets, clients], how="horizontal").with_columns(
            line=self._hash(LINE),
            reason=pl.coalesce(pl.when(test).then(pl.lit(name, REASON)) for name, test in reasons.items()),
            status=pl.when(status.is_between(100, 599)).then(status).cast(pl.UInt16),
            monitor=agent.str.contains("|".join(_MONITORS)).fill_null(False),
        )
        rows = rows.with_columns(time=pl.when(pl.col("reason").is_null()).then("time"))
        return rows, _few_addresses(address.filter(rows["reason"].is_null() & clients["anonymous"].is_null()))

    def _hash(self, text: pl.Expr, salt: int = 0) -> pl.Expr:
        hashed: pl.Expr = text.nchash.xxh3_64(seed=self.key ^ salt)  # type: ignore[attr-defined]
        return hashed

    def _timing(self, fields: Fields) -> pl.DataFrame:
        """When each request began, and how long its response took, in milliseconds."""
        raw, zone = fields.rows, self.source.timezone or fields.zone or self.project_zone

        def moments(name: str) -> pl.Series:
            text = raw.select(with_date(name, "date")).to_series() if "date" in raw.columns else raw[name]
            return parse_times(text, zone, order=self.source.date_order).dt.epoch("ms")

        time, took = pl.lit(moments("time")), pl.lit(0)
        if "end" in raw.columns:
            took = pl.lit(moments("end")) - time
        elif "duration" in raw.columns and (unit := self.source.duration_unit or fields.duration_unit):
            number = raw["duration"].cast(pl.Float64, strict=False)
            if (number.is_null() & raw["duration"].str.contains("[0-9]")).any():
                number = numbers(raw["duration"])
            took = (pl.lit(number) * MS_PER_UNIT[unit]).round()
        # An open WebSocket or a long download is no wait before the user's next request.
        took = took.clip(0, DAY_MS).cast(pl.Int32, strict=False).fill_null(0)
        start = time - took if fields.stamped_at_end else time
        return raw.select(time=start, duration=took.clip(0, MAX_RESPONSE_MS))

    def _clients(self, raw: pl.DataFrame) -> tuple[pl.DataFrame, pl.Series]:
        rule, _, cookie = self.source.client.partition(":")
        needs = {"forwarded": {"forwarded"}, "session": {"session"}, "cookie": {"cookie", "session"}}.get(
            rule
        )
        if needs and not needs & set(raw.columns) and raw["time"].is_not_null().any():
            hint = (
                "Paste the server's own format string, name the column under `fields`, or use `client: auto`."
            )
            raise InputError(
                f"`client: {self.source.client}` needs a field that this format lacks", hint=hint
            )

        def field(name: str) -> pl.Expr:
            value = pl.col(name) if name in raw.columns else pl.lit(None, pl.String)
            return pl.when(~value.is_in(_NO_VALUE)).then(value)

        address, session = pl.col("address") if "address" in raw.columns else pl.lit(""), field("session")
        if rule != "address" and "forwarded" in raw.columns and not raw["forwarded"].is_in(_NO_VALUE).all():
            first = field("forwarded").str.extract(
                r"^[ +]*([0-9]+(?:\.[0-9]+){3}|\[?[0-9a-fA-F]*:[0-9a-fA-F:.\]]+)"
            )
            address = pl.coalesce(without_port(first), address)
        if "cookie" in raw.columns:
            name = pl.escape_regex(cookie) if cookie else _SESSION_COOKIES
            sent = field("cookie").str.extract(rf"(?:^|;(?:[ +]|%20|%2520)*){name}=([^;]+)")
            session = pl.coalesce(sent, session) if cookie else pl.coalesce(session, sent)
        if rule in ("address", "forwarded"):
            session = pl.lit(None, pl.String)
        agent = pl.col("agent") if "agent" in raw.columns else pl.lit("")
        keys = raw.with_columns(address=address.fill_null(""), agent=agent.fill_null(""), session=session)
        anonymous = self._hash(pl.col("address"), 1) ^ self._hash(pl.col("agent"), 2)
        if keys["session"].is_null().all():
            return keys.select(client=anonymous, anonymous=pl.lit(None, pl.UInt64)), keys["address"]
        client = pl.coalesce(self._hash(pl.col("session"), 3), anonymous)
        return keys.select(client=client, anonymous=anonymous), keys["address"]

    def recognise(self, block: bytes) -> str | None:
        """The name of the format that reads the most of the block's first lines."""
        head = b"".join(block[: 2**18].splitlines(keepends=True)[:100])
        # Either order of day and month will do to tell that a column holds dates.
        orders = ({"client": "auto", "date_order": order} for order in ("day-first", "month-first"))
        neutral = [replace(self, source=self.source.model_copy(update=order)) for order in orders]
        best, most = None, 0
        for name in FORMATS if head else ():
            format = format_of(self.source, name)
            with suppress(InputError):
                fitting = format.split(lines_of(head), "").rows["time"].count()
                for reader in neutral:
                    if fitting > most:
                        reasons = reader.read(head, format)[0]["reason"]
                        if (read := (reasons.is_null() | (reasons == BY_AGENT)).sum()) > most:
                            best, most = name, int(read)
        return best


def _targets(raw: pl.DataFrame) -> pl.DataFrame:
    """Clean each distinct target once: logs repeat them, and cleaning takes many passes."""
    names = [name for name in ("request", "method", "url", "query", "host") if name in raw.columns]
    logged = raw.select(names) if names else raw.select(url=raw["time"].clear(len(raw)))
    distinct = logged.unique()
    cleaned = clean_targets(distinct).rename(lambda name: f"clean_{name}")
    joined = logged.join(distinct.hstack(cleaned), logged.columns, nulls_equal=True, maintain_order="left")
    return joined.select(cleaned.columns).rename(lambda name: name.removeprefix("clean_"))


def _few_addresses(addresses: pl.Series) -> bool:
    sample = addresses.gather_every(max(1, len(addresses) // 2000))
    return len(sample) >= 50 and sample.unique_counts().top_k(5).sum() >= 0.9 * len(sample)
