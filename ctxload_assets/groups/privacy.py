"""Replace the URL values that too few visitors share, so that a test points at no one.

The request stays as load. It gets a value that many visitors use in the same place, or else a stand-in.
"""

import polars as pl

from ctxload_assets.logs.urls import REDACTED
from ctxload_assets.sessions.endpoints import Catalog, with_segments, with_templates
from ctxload_assets.sessions.routes import EXTENSION, UUID, is_token
from ctxload_assets.settings import Privacy

_SUBSTITUTES = 50
_VALUE = pl.col("value")
_HARMLESS = rf"^(?:[0-9]{{0,3}}{EXTENSION}|..$|true$|false$|{REDACTED}$)"


def public_urls(targets: pl.DataFrame, rules: Catalog, privacy: Privacy) -> pl.DataFrame:
    """Per target: its `url` as a test may send it, and `made_up` if that holds a stand-in."""
    rows = with_templates(with_segments(targets), rules, privacy.min_visitors).with_row_index()
    common = ("index", "requests", "visitors")
    in_path = (
        rows.select(*common, value="segments", part="template", slot=pl.col("template").list.join("/"))
        .filter(pl.col("slot").str.contains("{", literal=True))
        .explode("value", "part")
        .with_columns(pl.col("slot") + pl.int_range(pl.len()).over("index").cast(pl.String))
        .with_columns(keep=~pl.col("part").str.contains("{", literal=True), drop=False)
    )
    pair = pl.col("url").str.splitn("?", 2).struct[1].str.split("&").alias("pair")
    name, value = (pl.col("pair").str.splitn("=", 2).struct[index] for index in (0, 1))
    # A token in the place of a name, as in `?3f9a...`, is a value too.
    named = value.is_not_null() & ~is_token(name)
    in_query = (
        rows.select(*common, pair)
        .drop_nulls("pair")
        .explode("pair")
        .with_columns(
            slot=pl.when(named).then(name + "=").otherwise(pl.lit("")),
            value=pl.when(named).then(value).otherwise("pair"),
            keep=name.str.to_lowercase().is_in(privacy.keep_parameters),
            drop=name.str.to_lowercase().is_in(privacy.replace_parameters),
        )
    )
    made_up = pl.col("made_up").any()
    paths = _conceal(in_path, privacy.min_visitors, free_text=False).group_by("index")
    queries = _conceal(in_query, privacy.min_visitors, free_text=True).group_by("index")
    path = pl.coalesce("path", pl.col("segments").list.join("/"))
    return (
        rows.join(paths.agg(made_up, path=_VALUE.str.join("/")), "index", "left", maintain_order="left")
        .join(
            queries.agg(made_up, query=(pl.col("slot") + _VALUE).str.join("&")),
            "index",
            "left",
            maintain_order="left",
        )
        .select(
            url="/" + path + ("?" + pl.col("query")).fill_null(""),
            made_up=pl.col("made_up").fill_null(False) | pl.col("made_up_right").fill_null(False),
        )
    )


def _conceal(uses: pl.DataFrame, min_visitors: int, *, free_text: bool) -> pl.DataFrame:
    """`uses` has one row per target and variable place (`slot`). Words in a query are `free_text`."""
    values = (
        uses.filter(~pl.col("keep"))
        .group_by("slot", "value")
        .agg(pl.col("requests").sum(), pl.col("visitors").explode().unique(), pl.col("drop").any())
        .with_columns(shared=(pl.col("visitors").list.len() >= min_visitors) & ~pl.col("drop"))
        .sort("requests", "value", descending=True)
    )
    shared, requests = pl.col("shared"), pl.col("requests")
    slots = values.group_by("slot").agg(
        # Where most requests go to shared values, the rare ones are a catalog's long tail.
        catalog=2 * requests.filter(shared).sum() >= requests.sum(),
        one_each=2 * pl.col("visitors").explode().n_unique() >= pl.len(),
        substitutes=_VALUE.filter(shared).head(_SUBSTITUTES),
    )
    number = _VALUE.str.contains(rf"^[A-Za-z]{{0,4}}[0-9,._:-]+{EXTENSION}")
    page = _VALUE.str.contains(r"\.(?:html?|php|aspx?|jsp)$")
    telling = (
        pl.when(is_token(_VALUE))
        .then(True)
        .when(number)
        .then(~pl.col("catalog"))
        .otherwise(True if free_text else ~pl.col("catalog") & pl.col("one_each") & ~page)
    )
    stand_in = (
        pl.when(_VALUE.str.contains(UUID))
        .then(pl.lit("00000000-0000-4000-8000-000000000000"))
        .when(_VALUE.str.contains(f"^[0-9]+{EXTENSION}"))
        .then("1" + _VALUE.str.extract(EXTENSION, 0))
        .otherwise(pl.lit(REDACTED))
    )
    choices = pl.col("substitutes")
    substitute = choices.list.get(pl.int_range(pl.len()) % choices.list.len().clip(1), null_on_oob=True)
    changes = (
        values.filter(pl.col("drop") | (~shared & ~_VALUE.str.contains(_HARMLESS)))
        .join(slots, "slot", maintain_order="left")
        .filter(pl.col("drop") | telling)
        .sort("slot", "value")
        .select("slot", "value", new=pl.coalesce(substitute, stand_in), made_up=substitute.is_null())
    )
    return uses.join(changes, ["slot", "value"], "left", maintain_order="left").select(
        "index", "slot", "made_up", value=pl.coalesce("new", "value")
    )
