"""Route templates inferred from paths: which segments are ids or slugs, and which name a route."""

import polars as pl

MAX_DEPTH = 12
ID, SLUG = "{id}", "{slug}"
EXTENSION = r"(?:\.[A-Za-z][A-Za-z0-9]{1,4})?$"
UUID = r"[0-9a-fA-F]{8}(?:-[0-9a-fA-F]{4}){3}-[0-9a-fA-F]{12}"

# A position with fewer distinct names holds routes, and one with more than `_CATALOG` holds things.
_MANY, _CATALOG = 20, 60
_BUSY_SHARE = 0.001
# This many names, each with its own visitors and all with the same page below, are those of accounts.
_ACCOUNTS = 5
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


def shapes(segment_lists: pl.Series) -> pl.Series:
    """Each segment, or `{id}` and the file extension for a number, date, token or replaced value."""
    segment, shape = pl.col("segment"), pl.col("shape")
    numeric = segment.str.contains(
        rf"^(?:[0-9][0-9,._:-]*|[A-Za-z]{{1,4}}[-_]?[0-9]{{4,}}|redacted|2001:db8::){EXTENSION}"
    )
    # The slow expressions see only the distinct segments that need them.
    is_mail = segment.str.ends_with("@example.com")
    dotted = pl.when(segment.str.contains(".", literal=True) & ~is_mail).then(segment)
    changed = (
        segment_lists.explode()
        .drop_nulls()
        .unique()
        .to_frame("segment")
        .with_columns(plain=numeric | is_mail)
        .filter(pl.col("plain") | is_token(pl.when(~pl.col("plain")).then(segment)))
        .select(segment, (ID + dotted.str.extract(EXTENSION, 0).fill_null("")).alias("shape"))
    )
    bare, with_extension = changed.filter(shape == ID)["segment"], changed.filter(shape != ID)
    others = pl.element().replace(with_extension["segment"], with_extension["shape"])
    return segment_lists.list.eval(
        pl.when(pl.element().is_in(bare.implode())).then(pl.lit(ID)).otherwise(others)
    )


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
        name, below = (pl.col("shapes").list.get(at, null_on_oob=True) for at in (depth, depth + 1))
        distinct = distinct.with_columns(name=name, below=below)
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
    rows = rows.filter((name != "") & ~name.str.starts_with(ID))
    names = rows.group_by("prefix", "name").agg(
        pl.col("requests").sum(), pl.col("visitors").explode().unique()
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
    at_top = wordy | ((siblings > _CATALOG) & ~regular)
    slug = (siblings >= _MANY) & (at_top if at_root else ~route)
    prefix, accounts = pl.col("prefix"), _account_places(rows, names.filter(~shared))
    person = ~shared & (prefix.str.contains(_PERSONAL) | prefix.is_in(accounts) | name.str.contains("^[~@]"))
    return names.join(crowd, "prefix").filter(slug | person).select("prefix", "name", slug=pl.lit(True))


def _account_places(rows: pl.DataFrame, unshared: pl.DataFrame) -> pl.Series:
    """The prefixes under which visitors have names of their own, as in /ann/settings and /bob/settings."""
    below = pl.col("below")
    pages = (
        rows.filter((below != "") & ~below.str.starts_with("index."))
        .join(unshared, ["prefix", "name"], "semi")
        .group_by("prefix", "below")
        .agg(names=pl.col("name").n_unique(), crowd=pl.col("visitors").explode().n_unique())
    )
    return pages.filter(pl.col("names") >= _ACCOUNTS, 2 * pl.col("crowd") >= pl.col("names"))[
        "prefix"
    ].implode()
