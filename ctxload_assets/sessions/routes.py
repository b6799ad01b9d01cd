"""Route templates inferred from paths: which segments are ids or slugs, and which name a route."""

import polars as pl

MAX_DEPTH = 12
ID, SLUG = "{id}", "{slug}"
EXTENSION = r"(?:\.[A-Za-z][A-Za-z0-9]{1,4})?$"
UUID = r"[0-9a-fA-F]{8}(?:-[0-9a-fA-F]{4}){3}-[0-9a-fA-F]{12}"

# A position with fewer distinct names holds routes, and one with more than `_CATALOG` holds things.
_MANY, _CATALOG = 20, 60
_BUSY_SHARE = 0.001
# What follows one of these names belongs to one person, unless many visitors use it.
_PERSONAL = (
    r"(?i)/(?:users?|u|profiles?|people|members?|customers?|~|tokens?|sessions?|keys?|invites?|verify|confirm"
    r"|activate|unsubscribe|[^/]*reset[^/]*)$"
)


def segments(path: pl.Expr) -> pl.Expr:
    return path.str.strip_prefix("/").str.split("/")


def is_token(text: pl.Expr) -> pl.Expr:
    """Whether the text looks drawn at random: a UUID, a hash, or letters and digits in no word's order."""
    bare = text.str.replace_all("%[0-9a-fA-F]{2}", "-")
    changes = bare.str.count_matches("[a-z][A-Z]|[A-Za-z][0-9]|[0-9][A-Za-z]")
    mixed = (changes >= 7) | (
        (changes >= 3) & bare.str.contains("[0-9]") & bare.str.contains("[0-9A-Za-z]{10}")
    )
    numbered = (changes >= 1) & bare.str.contains("[0-9]{2}") & bare.str.contains("[0-9A-Za-z]{12}")
    return mixed | numbered | bare.str.contains(f"{UUID}|[0-9a-f]{{16}}|[0-9A-F]{{16}}|[0-9A-Za-z]{{32}}")


def shape(segment: pl.Expr) -> pl.Expr:
    """`{id}` and the file extension for a number, date, token or replaced value; else the segment."""
    numeric = segment.str.contains(
        rf"^(?:[0-9][0-9,._:-]*|[A-Za-z]{{1,4}}[-_]?[0-9]{{4,}}|redacted|2001:db8::){EXTENSION}"
    )
    variable = ID + segment.str.extract(EXTENSION, 0)
    return (
        pl.when(segment.str.ends_with("@example.com"))
        .then(pl.lit(ID))
        .when(numeric | is_token(segment))
        .then(variable)
        .otherwise(segment)
    )


def shapes(segment_lists: pl.Series) -> pl.Series:
    """`shape` for lists of segments, worked out once for each distinct segment."""
    distinct = segment_lists.explode().drop_nulls().unique().alias("segment")
    shaped = distinct.to_frame().select(shape(pl.col("segment"))).to_series()
    changed = shaped != distinct
    return segment_lists.list.eval(pl.element().replace(distinct.filter(changed), shaped.filter(changed)))


def infer_templates(paths: pl.DataFrame, min_visitors: int) -> pl.Series:
    """Each path's template as a list of segments, from its `shapes`, `requests` and `visitors`."""
    rows = paths.select("shapes", "requests", "visitors", prefix=pl.lit(""))
    # Paths that differ only in their ids stand for one another from here on.
    distinct = rows.group_by("shapes", "prefix").agg(
        pl.col("requests").sum(), pl.col("visitors").explode().unique().head(min_visitors)
    )
    busy = _BUSY_SHARE * int(paths["requests"].sum())
    depths = range(min(int(paths["shapes"].list.len().to_numpy().max(initial=1)), MAX_DEPTH))
    for depth in depths:
        distinct = distinct.with_columns(name=pl.col("shapes").list.get(depth, null_on_oob=True))
        slugs = _slugs(distinct, min_visitors, busy, at_root=depth == 0)
        name = pl.when(pl.col("slug")).then(pl.lit(SLUG)).otherwise("name")
        distinct = (
            distinct.join(slugs, ["prefix", "name"], how="left")
            .with_columns(name.alias(f"at_{depth}"), prefix=pl.col("prefix") + "/" + name)
            .drop("slug")
        )
    deeper = pl.col("shapes").list.slice(MAX_DEPTH)
    template = pl.concat_list(*(f"at_{depth}" for depth in depths), deeper).list.drop_nulls()
    found = distinct.select("shapes", template=template)
    return rows.select("shapes").join(found, "shapes", how="left", maintain_order="left")["template"]


def _slugs(rows: pl.DataFrame, min_visitors: int, busy: float, *, at_root: bool) -> pl.DataFrame:
    """The names at one depth that are values of a variable, judged among those under the same prefix."""
    name = pl.col("name")
    names = (
        rows.filter((name != "") & ~name.str.starts_with(ID))
        .group_by("prefix", "name")
        .agg(pl.col("requests").sum(), pl.col("visitors").explode().unique())
    )
    crowd = names.group_by("prefix").agg(
        siblings=pl.len(),
        crowd=pl.col("visitors").explode().n_unique(),
        plain_share=name.str.contains("^[A-Za-z]+$").mean(),
    )
    siblings, shared = pl.col("siblings"), pl.col("visitors").list.len() >= min_visitors
    wordy = name.str.count_matches("(?:[-_+ ]|%20)+") >= 2
    # A few clients that use many names, as API clients do, show nothing by being alone on each.
    regular = (pl.col("requests") >= busy) & (shared | (2 * pl.col("crowd") < siblings))
    plainer = name.str.contains("^[A-Za-z]+$") & (pl.col("plain_share") < 0.5)
    route = regular & (plainer | (~wordy & (siblings <= _CATALOG)))
    slug = (siblings >= _MANY) & (wordy if at_root else ~route)
    person = ~shared & (pl.col("prefix").str.contains(_PERSONAL) | name.str.contains("^[~@]"))
    return names.join(crowd, "prefix").filter(slug | person).select("prefix", "name", slug=pl.lit(True))
