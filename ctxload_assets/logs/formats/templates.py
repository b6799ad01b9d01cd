"""nginx `log_format` and Apache `LogFormat` strings, compiled into line patterns."""

import re
import shlex
from dataclasses import dataclass

import polars as pl

from ctxload_assets.errors import InputError
from ctxload_assets.logs.formats.patterns import QUOTED, Pattern

_NGINX_VARIABLE = re.compile(r"\$(?:\{(\w+)\}|(\w+))")
_APACHE_DIRECTIVE = re.compile(r"%[<>]?!?[0-9,]*(?:\{([^}]*)\})?[<>]?(\^..|[a-zA-Z%])")
_SESSION_COOKIE = re.compile(r"sess|(?:^|[_.-])sid$", re.IGNORECASE)
_ERROR_LOG = (
    r"^[0-9/]{10} [0-9:]{8} \[[a-z]+\]|^\[[A-Z][a-z]{2} [^\]]+\] \[|^(?:nginx: |AH[0-9]+: |/docker-entry)"
)

# Where a format logs a field twice, the variable that stands first here wins.
_NGINX_FIELDS = {
    "msec": "time",
    "time_iso8601": "time",
    "time_local": "time",
    "request": "request",
    "request_method": "method",
    "request_uri": "url",
    "uri": "url",
    "document_uri": "url",
    "args": "query",
    "query_string": "query",
    "status": "status",
    "remote_addr": "address",
    "http_cf_connecting_ip": "forwarded",
    "http_true_client_ip": "forwarded",
    "http_x_forwarded_for": "forwarded",
    "proxy_add_x_forwarded_for": "forwarded",
    "http_x_real_ip": "forwarded",
    "proxy_protocol_addr": "forwarded",
    "http_user_agent": "agent",
    "http_cookie": "cookie",
    "host": "host",
    "http_host": "host",
    "server_name": "host",
    "request_time": "duration",
    "upstream_response_time": "duration",
}
_APACHE_AS_NGINX = {
    "h": "remote_addr",
    "a": "remote_addr",
    "r": "request",
    "m": "request_method",
    "U": "uri",
    "q": "args",
    "s": "status",
    "v": "server_name",
    "V": "host",
    "D": "request_time",
    "T": "request_time",
}


@dataclass(frozen=True)
class _Variable:
    """A logged value under its nginx name, with its own pattern if it has a fixed shape."""

    name: str
    shape: str | None = None
    unit: str = "s"
    stamped_at_end: bool = True


def is_template(text: str) -> bool:
    return bool(_NGINX_VARIABLE.search(text) or _APACHE_DIRECTIVE.search(text))


def compile_template(text: str, cookie: str | None = None) -> Pattern:
    """Accept the bare string, or the whole directive as it stands in the server's configuration."""
    template = _unwrapped(text.strip())
    parts = _nginx_parts(template) if _NGINX_VARIABLE.search(template) else _apache_parts(template)
    variables = [part for part in parts if isinstance(part, _Variable)]
    chosen: dict[str, _Variable] = {}
    for name, field in _NGINX_FIELDS.items():
        for variable in variables:
            if variable.name == name:
                chosen.setdefault(field, variable)
    for variable in variables:
        kind, _, name = variable.name.partition("_")
        wanted = name == _nginx_name(cookie) if cookie else _SESSION_COOKIE.search(name)
        if wanted and (kind == "cookie" or (kind == "http" and not cookie)):
            chosen.setdefault("session", variable)
    if "time" not in chosen or not {"request", "url"} & chosen.keys():
        hint = "It needs a time ($time_local, %t) and a request ($request, %r)."
        raise InputError(f"the format {template!r} cannot describe requests", hint=hint)

    regex = "^"
    for part, following in zip(parts, [*parts[1:], ""], strict=True):
        if isinstance(part, str):
            regex += pl.escape_regex(part)
        else:
            captured = next((field for field, variable in chosen.items() if variable is part), None)
            regex += (
                f"(?P<{captured}>{_shape(part, following)})" if captured else f"(?:{_shape(part, following)})"
            )
    unit = chosen["duration"].unit if "duration" in chosen else None
    return Pattern(regex, unit, chosen["time"].stamped_at_end, _ERROR_LOG)


def _unwrapped(text: str) -> str:
    directive = text.split(maxsplit=1)[0].lower()
    try:
        if directive == "log_format":
            words = shlex.split(re.sub(r";\s*(#[^'\"]*)?$", "", text))[2:]
            text = "".join(word for word in words if not word.startswith("escape="))
        elif directive == "logformat":
            text = shlex.split(text)[1]
        elif text.startswith("'") and text.rstrip(";").endswith("'"):
            text = "".join(shlex.split(text.rstrip(";")))
        elif text.startswith('"') and text.endswith('"') and '\\"' in text:
            text = text[1:-1]
    except (ValueError, IndexError):
        raise InputError(f"the format {text!r} has an unclosed quote", hint="Paste it whole.") from None
    return text.replace('\\"', '"').replace("\\t", "\t")


def _nginx_name(name: str) -> str:
    return re.sub(r"\W", "_", name.lower())


def _nginx_parts(template: str) -> list[str | _Variable]:
    parts: list[str | _Variable] = []
    for index, piece in enumerate(_NGINX_VARIABLE.split(template.replace("$is_args", ""))):
        if piece:
            parts.append(_Variable(piece.lower()) if index % 3 else piece)
    return parts


def _apache_parts(template: str) -> list[str | _Variable]:
    parts: list[str | _Variable] = []
    pieces = _APACHE_DIRECTIVE.split(template)
    for literal, argument, letter in zip(pieces[::3], pieces[1::3], pieces[2::3], strict=False):
        parts += [literal] if literal else []
        if letter == "%":
            parts.append("%")
        elif letter == "t":
            parts += _apache_time(argument, parts)
        elif letter in "iC":
            parts.append(_Variable(("http_" if letter == "i" else "cookie_") + _nginx_name(argument or "")))
        else:
            unit = "us" if letter == "D" else argument or "s"
            parts.append(_Variable(_APACHE_AS_NGINX.get(letter, letter), unit=unit))
    return parts + ([pieces[-1]] if pieces[-1] else [])


def _apache_time(layout: str | None, parts: list[str | _Variable]) -> list[str | _Variable]:
    """The parts for one `%t`. A time written in several pieces takes the earlier ones out of `parts`."""
    if not layout:
        return ["[", _Variable("time_local", r"[^\]]+", stamped_at_end=False), "]"]
    at_end = layout.startswith("end:")
    layout = layout.removeprefix("end:").removeprefix("begin:")
    shape = re.sub(r"%.|[mu]?sec(?:_frac)?|.", lambda mark: _time_shape(mark[0]), layout)
    if len(parts) > 1 and parts[-1] in (".", " ", ",", "T", ":"):
        earlier = parts[-2]
        if isinstance(earlier, _Variable) and earlier.name == "time_local":
            shape = f"{earlier.shape}.{shape}"
            del parts[-2:]
    return [_Variable("time_local", shape, stamped_at_end=at_end)]


def _time_shape(mark: str) -> str:
    return "." if len(mark) == 1 else " ?[0-9A-Za-z:/+-]+"


def _shape(variable: _Variable, following: str | _Variable) -> str:
    name = variable.name
    if variable.shape:
        return variable.shape
    if isinstance(following, _Variable):
        return '[^ ?"]*'
    stop = following[:1] or " "
    if stop == '"':
        return QUOTED
    if stop == " " and name == "time_local":
        return "[^ ]+ [+-][0-9]{4}"
    if stop == " " and name == "request":
        return "[^ ]+(?: [^ ]+)?(?: HTTP/[0-9.]+)?"
    if stop == " " and (name.endswith("forwarded_for") or name.startswith("upstream_")):
        return "[^ ,]*(?:(?:, ?| : )[^ ,]+)*"
    if name in ("http_user_agent", "http_cookie") and stop == " ":
        return ".*?" if following else ".*"
    if stop == ":" and name == "remote_addr":
        return "[^ ]+"
    return f"[^\\x{{{ord(stop):x}}}]*"
