"""Logged URLs reduced to host, path and query, with the values that plainly identify someone replaced.

Values that only their rarity gives away are replaced later, in `groups.privacy`.
"""

import polars as pl

REDACTED = "redacted"
EMAIL = "visitor@example.com"
_COLON = "(?::|%3[aA])"
_HEX = "[0-9a-fA-F]{1,4}"
_SECRET_NAME = (
    "[^=&?]*(?:token|secret|passw|pwd|session|sessid|api[_-]?key|access[_-]?key|signature|credential|csrf"
    "|xsrf|authorization|e-?mail)[^=&?]*|key|auth|sid|sig|otp|pin|pass|jwt|nonce|phone|tel|ssn|iban"
)
_REPLACEMENTS = (
    (r"[\x00-\x1f\x7f]", ""),
    (r"(?i);jsessionid=[^/?]*", ""),
    (r"eyJ[0-9A-Za-z_-]{6,}\.[0-9A-Za-z_.=-]{6,}", REDACTED),
    # The domain may not start like the `2x` of `logo@2x.png`.
    (
        r"[\w.%+'-]+(?:@|%40|%2540)(?:[\w-]{3,}|[^\W\d][\w-]?|[0-9][^x.]?)(?:(?:\.|%2[eE])[\w-]+)*"
        r"(?:\.|%2[eE])[A-Za-z]{2,}",
        EMAIL,
    ),
    (r"(?:[0-9]{1,3}\.){3}[0-9]{1,3}", "192.0.2.0"),
    (
        rf"[23fF][0-9a-fA-F]{{3}}(?:(?:{_COLON}{_HEX}){{7}}|(?:{_COLON}{_HEX})*{_COLON}(?:{_COLON}{_HEX})+)",
        "2001:db8::",
    ),
    (rf"(?i)((?:[?&;]|%3f|%26)(?:{_SECRET_NAME})(?:=|%3d))[^&]+", "${1}" + REDACTED),
)
_TO_REPLACE = "|".join(f"(?:{pattern})" for pattern, _ in _REPLACEMENTS)
_METHOD = "^[A-Z][A-Z_-]{2,19}"
_ABSOLUTE = r"^(?:(?:[A-Za-z][A-Za-z0-9+.-]*:)?//+(?:[^/?#@]*@)?(?P<host>[^/?#]*))?(?P<rest>[^#]*)"
_HOST_WITHOUT_SCHEME = r"^((?:[A-Za-z0-9-]+\.)+[A-Za-z]{2,}(?::[0-9]+)?/)"


def clean_targets(logged: pl.DataFrame) -> pl.DataFrame:
    """`method, host, url` from any of `request, method, url, query, host`. No HTTP request: a null url."""

    def field(name: str) -> pl.Expr:
        value = pl.col(name) if name in logged.columns else pl.lit(None, pl.String)
        return pl.when(~value.is_in(["", "-", "<no-query-string>"])).then(value)

    # A struct is made a column first, or Polars computes it anew for each use of a field.
    words, has_method = pl.col("words").struct, pl.col("has_method")
    rows = logged.lazy().with_columns(words=field("request").str.splitn(" ", 2))
    rows = rows.with_columns(has_method=words[0].str.contains(f"{_METHOD}$") & words[1].is_not_null())
    target = pl.when(has_method).then(words[1]).otherwise(field("request"))
    target = target.str.strip_chars(" ").str.replace(" +HTTP/[0-9.]+$", "")
    rows = rows.select(
        method=pl.coalesce(
            field("method").str.to_uppercase(), pl.when(has_method).then(words[0]), pl.lit("GET")
        ),
        url=pl.coalesce(field("url"), target).str.replace(_HOST_WITHOUT_SCHEME, "http://$1"),
        query=field("query").str.strip_prefix("?"),
        host=field("host"),
    )
    url, rest, host = pl.col("url"), pl.col("rest"), pl.col("host")
    # A table may hold `basket.html` for `/basket.html`. In a request line that is garbage.
    bare = url.str.contains(r"^[\w.~-]+(?:[/?]|$)") & ("url" in logged.columns)
    is_request = (url.str.contains("^(?:/|(?i:https?|wss?)://)") | bare) & pl.col("method").str.contains(
        f"{_METHOD}$"
    )
    # Most URLs are a path and a query already, and taking one apart is slow.
    rows = rows.with_columns(
        parts=pl.when(url.str.contains("^(?:[^/]|//)|#")).then(url).str.extract_groups(_ABSOLUTE)
    )
    parts = pl.col("parts").struct
    rows = rows.with_columns(
        host=pl.coalesce(pl.when(~url.str.starts_with("/")).then(parts["host"]), host),
        rest=pl.when(is_request).then("/" + pl.coalesce(parts["rest"], url).str.strip_chars_start("/")),
    )
    has_own_query = rest.str.contains("?", literal=True) | pl.col("query").is_null()
    url = pl.when(has_own_query).then(rest).otherwise(rest + "?" + pl.col("query"))
    url = url.str.replace_many(['\\"', "\\\\", "\\x", "\\/", "\\u0026"], ["%22", "%5C", "%", "/", "&"])
    host = host.str.to_lowercase().str.replace(r"\.?(?::[0-9]+)?$", "")
    # An address in place of a name is the site itself, reached without DNS.
    named = host.str.contains(r"^[a-z0-9_.-]*[a-z][a-z0-9_.-]*$")
    cleaned = rows.select("method", host=pl.when(named).then(host), url=url).collect(engine="in-memory")
    return cleaned.with_columns(_replaced(cleaned["url"]))


def _replaced(urls: pl.Series) -> pl.Series:
    """One pass finds the few URLs that need a pass for each kind of value."""
    found = urls.str.contains(_TO_REPLACE).arg_true()
    changed = pl.first()
    for pattern, replacement in _REPLACEMENTS:
        changed = changed.str.replace_all(pattern, replacement)
    return urls.scatter(found, urls[found].to_frame().select(changed).to_series()) if len(found) else urls
