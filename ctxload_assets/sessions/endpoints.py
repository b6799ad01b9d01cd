"""Endpoints: a method and a route template, under an id that stays as new endpoints appear."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl
from numpy.typing import NDArray

from ctxload_assets.sessions.routes import SLUG, infer_templates, segments, shapes
from ctxload_assets.sessions.selection import PATH
from ctxload_assets.settings import EndpointSettings

REST = 0
ANY_METHOD = "*"
_MOST_TARGETS = 200_000


@dataclass(frozen=True)
class Endpoint:
    """In a `ruled` template, which the user gave, every `{name}` stands for any segment."""

    method: str
    template: str
    ruled: bool = False

    @property
    def name(self) -> str:
        return f"{self.method} {self.template}".strip()

    def pattern(self) -> list[str | None]:
        """The template's segments, with None for one that matches anything."""
        return [
            None if ("{" in part if self.ruled else part == SLUG) else part
            for part in self.template.removeprefix("/").split("/")
        ]


# An endpoint's id is its place in the catalog.
Catalog = tuple[Endpoint, ...]
EMPTY_CATALOG: Catalog = (Endpoint("", "(rest)"),)


def parse_rules(rules: Sequence[str]) -> Catalog:
    parts = (rule.partition(" ") for rule in dict.fromkeys(rules))
    return tuple(Endpoint(method, template, ruled=True) for method, _, template in parts)


def with_segments(targets: pl.DataFrame) -> pl.DataFrame:
    if "shapes" in targets.columns:
        return targets
    targets = targets.with_columns(segments=segments(PATH))
    return targets.with_columns(shapes=shapes(targets["segments"]))


def match(catalog: Catalog, targets: pl.DataFrame) -> pl.Series:
    """The place in `catalog` of each target's endpoint, or null. `targets` comes from `with_segments`.

    Rules come first, and of two templates the one whose first variable stands further right.
    Templates with their variables in the same places are looked up together, in one join.
    """
    layouts: dict[tuple[bool, tuple[bool, ...], bool], dict[str, int]] = defaultdict(dict)
    for index, endpoint in enumerate(catalog):
        if endpoint.method:
            pattern, any_method = endpoint.pattern(), endpoint.method == ANY_METHOD
            key = "/".join([endpoint.method, *(part for part in pattern if part is not None)])
            layout = (not endpoint.ruled, tuple(part is None for part in pattern), any_method)
            layouts[layout].setdefault(key, index)
    found = np.full(len(targets), -1)
    rows = targets.select("method", "segments", "shapes").with_row_index()
    by_depth = rows.with_columns(depth=pl.col("segments").list.len()).partition_by("depth", as_dict=True)
    for (inferred, variable, any_method), known in sorted(layouts.items()):
        if (deep := by_depth.get((len(variable),))) is not None:
            parts = pl.col("shapes" if inferred else "segments")
            fixed = [parts.list.get(depth) for depth, free in enumerate(variable) if not free]
            key_of = pl.concat_str(pl.lit(ANY_METHOD) if any_method else "method", *fixed, separator="/")
            hits = deep.select("index", at=key_of.replace_strict(known, default=-1, return_dtype=pl.Int64))
            at = hits["index"].to_numpy()
            found[at] = np.where(found[at] < 0, hits["at"].to_numpy(), found[at])
    return pl.Series("endpoint", found).replace(-1, None)


def endpoint_ids(catalog: Catalog, targets: pl.DataFrame) -> NDArray[np.int32]:
    return match(catalog, with_segments(targets)).fill_null(REST).cast(pl.Int32).to_numpy()


def with_templates(targets: pl.DataFrame, rules: Catalog, min_visitors: int) -> pl.DataFrame:
    """Add `template`, a list of segments, and whether a rule gave it. `targets` comes from `with_segments`."""
    ruled = pl.Series(
        [rule.template.removeprefix("/").split("/") for rule in rules], dtype=pl.List(pl.String)
    )
    given = ruled.gather(match(rules, targets))
    template = pl.coalesce(pl.lit(given), pl.lit(infer_templates(targets, min_visitors)))
    return targets.with_columns(template=template, ruled=given.is_not_null())


def _thinned(targets: pl.DataFrame) -> pl.DataFrame:
    """Where nearly every URL is new, a sample in which each rare target stands for several."""
    if len(targets) <= _MOST_TARGETS:
        return targets
    each = int(targets["requests"].sum()) // _MOST_TARGETS
    drawn = pl.lit(np.random.default_rng(0).integers(0, each, len(targets))) < pl.col("requests")
    return targets.filter(drawn).with_columns(pl.col("requests").clip(each))


def extend(
    catalog: Catalog, targets: pl.DataFrame, rules: Catalog, settings: EndpointSettings, min_visitors: int
) -> Catalog:
    """The catalog with the endpoints that are new in `targets` and not rare, the busiest first."""
    # A ruled endpoint counts however rare it is, and any other is too busy for a sample to miss.
    rows = with_templates(with_segments(targets if rules else _thinned(targets)), rules, min_visitors)
    found = (
        rows.filter(pl.col("ruled") | match(catalog, rows).is_null())
        .group_by("method", "/" + pl.col("template").list.join("/").alias("template"), "ruled")
        .agg(pl.col("requests").sum())
    )
    method, template, ruled, requests = (pl.nth(index) for index in range(4))
    frequent = found.filter(ruled | (requests >= settings.min_share * int(targets["requests"].sum())))
    ranked = frequent.sort(ruled, requests, template, method, descending=[True, True, False, False])
    known = set(catalog)
    new = [endpoint for row in ranked.iter_rows() if (endpoint := Endpoint(*row[:3])) not in known]
    return (*catalog, *new[: max(0, settings.max + 1 - len(catalog))])
