"""Replace the URL values that too few visitors share, so that a test points at no one.

The request stays as load. It gets a value that many visitors use in the same place, or else a stand-in.
"""

import polars as pl

from ctxload_assets.logs.urls import REDACTED
from ctxload_assets.sessions.endpoints import Catalog, with_segments, with_templates
from ctxload_assets.sessions.routes import EXTENSION, UUID, is_token
from ctxload_assets.sessions.selection import PATH
from ctxload_assets.settings import Privacy

_SUBSTITUTES = 50
_VALUE = pl.col("value")
_HARMLESS = rf"^(?:[0-9]{{0,3}}{EXTENSION}|..$|true$|false$|{REDACTED}$)"


def public_urls(targets: pl.DataFrame, rules: Catalog, privacy: Privacy) -> pl.DataFrame:
    """Per target: its `url` as a test may send it, and `made_up` if that holds a stand-in."""
    rows = with_templates(with_segments(targets), rules, privacy.min_visitors).with_row_index()
    in_path = _conceal(_path_parts(rows), rows, privacy.min_visitors, free_text=False)
    in_query = _conceal(_query_parts(rows, privacy), rows, privacy.min_visitors, free_text=True)
    paths = _rejoined(in_path, _VALUE, "/", rows.select(PATH.str.strip_prefix("/")).to_series())
    queries = _rejoined(in_query, pl.col("slot") + _VALUE, "&", rows["url"].clear(len(rows)))
    made_up = pl.concat(parts.filter("made_up")["index"] for parts in (in_path, in_query))
    return rows.select(
        url="/" + pl.lit(paths) + ("?" + pl.lit(queries)).fill_null(""),
        made_up=pl.col("index").is_in(made_up.implode()),
    )


def _path_parts(rows: pl.DataFrame) -> pl.DataFrame:
    """The segments of the paths that have a variable. A `slot` is a place in a template."""
    parts = (
        rows.select("index", value="segments", part="template", slot=pl.col("template").list.join("/"))
        .filter(pl.col("slot").str.contains("{", literal=True))
        .with_columns(pl.col("slot").hash(), depth=pl.int_ranges(_VALUE.list.len(), dtype=pl.UInt64))
        .explode("value", "part", "depth")
    )
    is_fixed = ~pl.col("part").str.contains("{", literal=True)
    return parts.select("index", "value", slot=pl.col("slot") ^ pl.col("depth"), keep=is_fixed, drop=False)


def _query_parts(rows: pl.DataFrame, privacy: Privacy) -> pl.DataFrame:
    """The pairs of the queries. A `slot` is a name with its `=`."""
    pair = pl.col("url").str.splitn("?", 2).struct[1].str.split("&").alias("pair")
    parts = rows.select("index", pair).drop_nulls().explode("pair")
    parts = parts.hstack(
        parts["pair"].str.splitn("=", 2).struct.rename_fields(["name", "value"]).struct.unnest()
    )
    names = parts.select(pl.col("name").unique())
    name = pl.col("name")

    def named(test: pl.Expr) -> pl.Expr:
        return name.is_in(names.filter(test)["name"].implode())

    # A token in the place of a name, as in `?3f9a...`, is a value too.
    has_name = _VALUE.is_not_null() & ~named(is_token(name))
    return parts.select(
        "index",
        value=pl.when(has_name).then(_VALUE).otherwise("pair"),
        slot=pl.when(has_name).then(name + "=").otherwise(pl.lit("")),
        keep=named(name.str.to_lowercase().is_in(privacy.keep_parameters)),
        drop=named(name.str.to_lowercase().is_in(privacy.replace_parameters)),
    )


def _rejoined(parts: pl.DataFrame, text: pl.Expr, separator: str, others: pl.Series) -> pl.Series:
    """Each target's parts as one text again, and `others` for a target that has none."""
    if parts.is_empty():
        return others
    # One join and one split take a fraction of the time of a join per target. URLs hold no line breaks.
    is_first = pl.col("index").ne_missing(pl.col("index").shift())
    marked = pl.when(is_first).then(pl.lit("\n")).otherwise(pl.lit(separator)) + text
    texts = parts.select(marked.str.join().str.split("\n").explode()).to_series()[1:]
    return others.scatter(parts.filter(is_first)["index"], texts)


def _conceal(
    parts: pl.DataFrame, targets: pl.DataFrame, min_visitors: int, *, free_text: bool
) -> pl.DataFrame:
    """The parts with their telling values replaced, and `made_up`. Words in a query are `free_text`."""
    uses = (
        parts.with_row_index("part")
        .filter(~pl.col("keep"))
        .with_columns(key=pl.struct("slot", "value").hash())
    )
    values = _judged(uses, targets, min_visitors)
    common = values.filter("shared").sort("requests", "value", descending=True)
    substitutes = common.group_by("slot").agg(choices=_VALUE.head(_SUBSTITUTES))
    choices = pl.col("choices")
    substitute = choices.list.get(pl.int_range(pl.len()) % choices.list.len())
    changes = (
        values.filter(pl.col("drop") | (~pl.col("shared") & _is_telling(free_text=free_text)))
        .join(substitutes, "slot", "left", maintain_order="left")
        .select("key", new=pl.coalesce(substitute, _stand_in()), made_up=choices.is_null())
    )
    changed = uses.select("part", "key").join(changes, "key").sort("part")
    return parts.with_columns(
        parts["value"].scatter(changed["part"], changed["new"]),
        pl.repeat(False, len(parts), eager=True)
        .scatter(changed["part"], changed["made_up"])
        .alias("made_up"),
    )


def _judged(uses: pl.DataFrame, targets: pl.DataFrame, min_visitors: int) -> pl.DataFrame:
    """One row per slot and value: whether it is `shared`, and what the slot's values are like."""
    uses = uses.hstack(targets["requests", "visitors"][uses["index"]])
    visits = uses.select("slot", "key", "visitors").explode("visitors")
    visitors = pl.col("visitors").n_unique()
    values = (
        uses.group_by("key", maintain_order=True)
        .agg(pl.first("slot", "value"), pl.sum("requests"), pl.col("drop").any())
        .join(visits.group_by("key").agg(visitors), "key", maintain_order="left")
        .with_columns(shared=(pl.col("visitors") >= min_visitors) & ~pl.col("drop"))
    )
    requests = pl.col("requests")
    slots = values.group_by("slot").agg(
        # Where most requests go to shared values, the rare ones are a catalog's long tail.
        catalog=2 * (requests * pl.col("shared")).sum() >= requests.sum(),
        values=pl.len(),
    )
    slots = slots.join(visits.group_by("slot").agg(crowd=visitors), "slot")
    slots = slots.select("slot", "catalog", one_each=2 * pl.col("crowd") >= pl.col("values"))
    return values.join(slots, "slot", maintain_order="left")


def _is_telling(*, free_text: bool) -> pl.Expr:
    """For a value that few visitors use: whether it could point at one of them."""
    number = _VALUE.str.contains(rf"^[A-Za-z]{{0,4}}[0-9,._:-]+{EXTENSION}")
    page = _VALUE.str.contains(r"\.(?:html?|php|aspx?|jsp)$")
    word_tells = pl.lit(True) if free_text else ~pl.col("catalog") & pl.col("one_each") & ~page
    rare = pl.when(number).then(~pl.col("catalog")).otherwise(word_tells)
    return ~_VALUE.str.contains(_HARMLESS) & (rare | is_token(pl.when(~rare).then(_VALUE)))


def _stand_in() -> pl.Expr:
    return (
        pl.when(_VALUE.str.contains(UUID))
        .then(pl.lit("00000000-0000-4000-8000-000000000000"))
        .when(_VALUE.str.contains(f"^[0-9]+{EXTENSION}"))
        .then(_VALUE.str.replace("^[0-9]+", "1"))
        .otherwise(pl.lit(REDACTED))
    )
