"""Facets as intervals of time with a value."""

import re
import unicodedata
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Literal

import numpy as np
import polars as pl
from numpy.typing import NDArray

from ctxload_assets.errors import InputError, suggest
from ctxload_assets.tabular import column_key, numbers

Kind = Literal["boolean", "numeric", "string"]
MAX_FACETS = 200
SCHEMA = pl.Schema(
    {
        "facet": pl.String(),
        "kind": pl.String(),
        "start": pl.Int64(),
        "end": pl.Int64(),
        "number": pl.Float64(),
        "text": pl.String(),
    }
)
TRUTHS = {"true": True, "yes": True, "wahr": True, "false": False, "no": False, "falsch": False}
_OCCASIONAL = 0.3
_FILLERS = {"", "it", "s", "is", "the", "a", "an", "there"}


@dataclass(frozen=True)
class Facets:
    """Per facet, sorted intervals of epoch milliseconds that do not overlap.

    A Boolean is stored as the number 0 or 1. Names and texts are in lower case.
    """

    rows: pl.DataFrame = field(default_factory=SCHEMA.to_frame)

    @classmethod
    def of(cls, parts: Iterable[pl.DataFrame]) -> "Facets":
        """Where intervals of a facet overlap, the later row holds."""
        rows = pl.concat([SCHEMA.to_frame(), *(part.select(SCHEMA.names()).cast(SCHEMA) for part in parts)])
        facets = sorted(rows.partition_by("facet"), key=lambda facet: facet["facet"][0])
        if len(facets) > MAX_FACETS:
            raise InputError(f"{len(facets)} facets are more than the limit of {MAX_FACETS}")
        return cls(pl.concat([SCHEMA.to_frame(), *map(_flatten, facets)]))

    @cached_property
    def _by_name(self) -> dict[str, pl.DataFrame]:
        return {facet["facet"][0]: facet for facet in self.rows.partition_by("facet")}

    @property
    def kinds(self) -> dict[str, Kind]:
        return {name: facet["kind"][0] for name, facet in self._by_name.items()}

    def resolve(self, name: str, place: object = None) -> str:
        if column_key(name) not in self._by_name:
            raise InputError(f"unknown facet {name!r}", place=place, hint=self._suggest(name))
        return column_key(name)

    def find_event(self, name: str, place: object = None) -> tuple[str, bool | str]:
        """The facet of this name, or the facet and value that it names, exactly or else in like words."""
        if column_key(name) in self._by_name:
            return column_key(name), True
        values = self.rows.select("facet", "text").drop_nulls().unique(maintain_order=True).rows()
        for facet, text in values:
            if column_key(text) == column_key(name):
                return facet, text
        asked = _stems(name)
        alike = [
            (facet, True)
            for facet, kind in self.kinds.items()
            if kind == "boolean" and _stems(facet) == asked
        ]
        alike += [one for one in values if set() < _stems(one[1]) <= asked <= _stems(" ".join(one))]
        if asked and len(alike) == 1:
            return alike[0]
        if asked and alike:
            choices = " or ".join(facet if text is True else f"{facet} {text}" for facet, text in alike)
            raise InputError(f"{name!r} could mean {choices}", place=place, hint="Name one of them.")
        hint = self._suggest(name, [text for _, text in values])
        raise InputError(f"no facet or facet value is named {name!r}", place=place, hint=hint)

    def _suggest(self, name: str, values: Iterable[str] = ()) -> str:
        if not self._by_name:
            return "The project has no facets yet. Add them with `ctxload context add FILE`."
        return suggest(name, [*self._by_name, *values])

    def occurrences(self, name: str, value: bool | str = True) -> NDArray[np.int64]:
        """Rows of start and end for the times when the facet has this text, or with True, is set at all."""
        holds = pl.col("text") == value if isinstance(value, str) else pl.col("number").ne_missing(0)
        return self._by_name[name].filter(holds).select("start", "end").to_numpy()

    def intervals(self, name: str) -> pl.DataFrame:
        return self._by_name[name]

    def values(self, name: str, times: pl.Series) -> pl.Series:
        """Outside its intervals a Boolean is false, a text is null, and a number is unknown (null).

        A number that is set only now and then, such as a discount, is 0 outside them.
        """
        facet, ms = self._by_name[name], times.dt.epoch("ms").to_numpy()
        row = np.searchsorted(facet["start"].to_numpy(), ms, side="right") - 1
        inside = (row >= 0) & (ms < facet["end"].to_numpy()[row])
        kind = facet["kind"][0]
        values = (
            facet["text" if kind == "string" else "number"].gather(row.clip(0)).set(pl.Series(~inside), None)
        )
        if kind == "boolean":
            values = values.fill_null(0) > 0
        elif kind == "numeric" and self.is_occasional(name):
            values = values.fill_null(0)
        return values.alias(name)

    def present(self, name: str, times: pl.Series) -> pl.Series:
        """Whether the facet is true, has a text, or has a number that is not an occasional one's 0."""
        values = self.values(name, times)
        if values.dtype == pl.Boolean:
            return values
        return values != 0 if values.dtype.is_numeric() and self.is_occasional(name) else values.is_not_null()

    def parse_value(self, name: str, text: str, place: object = None) -> bool | float | str:
        kind, word = self.kinds[name], unicodedata.normalize("NFKC", text).strip().lower()
        if kind == "string":
            if word not in (known := self._by_name[name]["text"].unique().sort().to_list()):
                raise InputError(f"facet {name!r} is never {text!r}", place=place, hint=suggest(word, known))
            return word
        number = float(TRUTHS[word]) if word in TRUTHS else numbers(pl.Series([word]), place=place)[0]
        if number is None or (kind == "boolean" and number not in (0, 1)):
            wanted = "true or false" if kind == "boolean" else "a number"
            raise InputError(f"facet {name!r} cannot be {text!r}", place=place, hint=f"It is {wanted}.")
        return bool(number) if kind == "boolean" else number

    def is_occasional(self, name: str) -> bool:
        facet = self._by_name[name]
        return bool(
            (facet["end"] - facet["start"]).sum() < _OCCASIONAL * (facet["end"][-1] - facet["start"][0])
        )

    def at(self, times: pl.Series) -> pl.DataFrame:
        """One column per facet, and one row per time."""
        return pl.DataFrame([self.values(name, times) for name in self._by_name])

    def without(self, name: str, start: int, end: int) -> "Facets":
        hole = self._by_name[name].head(1).with_columns(start=start, end=end, number=None, text=None)
        return Facets.of([self.rows, hole])

    def table(self) -> pl.DataFrame:
        """The intervals as users query them."""
        moment = pl.Datetime("ms", "UTC")
        return self.rows.cast({"start": moment, "end": moment}).rename(
            {"start": "start_time", "end": "end_time"}
        )


def _stems(text: str) -> set[str]:
    """
    >>> _stems("it rains") == _stems("Rainy") == _stems("it's raining") == {"rain"}
    True
    """
    words = set(column_key(text).split("_")) - _FILLERS
    return {re.sub(r"(?<=\w{3})(?:ing|s|y)$", "", word) for word in words}


def _flatten(facet: pl.DataFrame) -> pl.DataFrame:
    """A row without a value erases what lies under it."""
    kinds = set(facet["kind"])
    # A flag that one source writes as true and another as 1 is the same facet.
    if kinds == {"boolean", "numeric"} and facet["number"].is_in([0.0, 1.0]).all():
        facet = facet.with_columns(kind=pl.lit("boolean"))
    elif len(kinds) > 1:
        raise InputError(
            f"facet {facet['facet'][0]!r} has both {' and '.join(sorted(kinds))} values",
            hint="Rename one of them, or remove the stored one with `ctxload context remove`.",
        )
    edges = pl.concat([facet["start"], facet["end"]]).sort().unique(maintain_order=True).to_numpy()
    first, last = (np.searchsorted(edges, facet[name].to_numpy()) for name in ("start", "end"))
    winner = np.full(len(edges) - 1, -1)
    narrow = last - first == 1
    np.maximum.at(winner, first[narrow], np.flatnonzero(narrow))
    for row in np.flatnonzero(~narrow):
        np.maximum(winner[first[row] : last[row]], row, out=winner[first[row] : last[row]])
    held = np.flatnonzero(winner >= 0)
    pieces = facet[winner[held]].with_columns(start=edges[held], end=edges[held + 1])
    pieces = pieces.filter(pl.col("number").is_not_null() | pl.col("text").is_not_null())
    same = pl.all_horizontal(pl.col("number", "text").eq_missing(pl.col("number", "text").shift()))
    run = (~same | pl.col("start").ne_missing(pl.col("end").shift())).cum_sum().alias("run")
    merged = pieces.group_by(run, maintain_order=True).agg(pl.exclude("end").first(), pl.col("end").last())
    return merged.select(SCHEMA.names())
