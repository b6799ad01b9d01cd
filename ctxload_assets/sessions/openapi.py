"""Endpoint rules from an OpenAPI 3 or Swagger 2 file, in YAML or JSON."""

import json
import re
from pathlib import Path
from typing import Any

import yaml

from ctxload_assets.documents import read_text
from ctxload_assets.errors import InputError

MAX_OPENAPI_BYTES = 32 * 2**20
_METHODS = ("get", "put", "post", "delete", "options", "head", "patch", "trace")


def load_openapi(path: Path) -> dict[str, Any]:
    text = read_text(path, MAX_OPENAPI_BYTES)
    try:
        spec = json.loads(text) if text.lstrip().startswith("{") else yaml.load(text, yaml.CSafeLoader)
    except (ValueError, yaml.YAMLError, RecursionError) as error:
        raise InputError(f"not valid YAML or JSON: {' '.join(str(error).split())}", place=path) from None
    if not isinstance(spec, dict) or not isinstance(spec.get("paths"), dict):
        raise InputError("no `paths` section", place=path, hint="Name an OpenAPI or Swagger file.")
    return spec


def operations(spec: dict[str, Any]) -> dict[str, Any]:
    """Each operation under its rule, such as `GET /v1/pets/{id}`, once for every server's base path."""
    bases = {_base_path(server) for server in spec.get("servers") or () if isinstance(server, dict)}
    return {
        f"{method.upper()} {base}{route}": item[method]
        for base in sorted(bases or {str(spec.get("basePath", "")).rstrip("/")})
        for route, item in spec["paths"].items()
        if isinstance(item, dict) and str(route).startswith("/")
        for method in _METHODS
        if method in item
    }


def _base_path(server: dict[str, Any]) -> str:
    variables = server.get("variables") or {}
    url = re.sub(
        r"\{([^}]*)\}",
        lambda name: str(variables.get(name[1], {}).get("default", "")),
        str(server.get("url", "")),
    )
    path = re.sub(r"^(?:[^/]*//[^/]*|\.)", "", url).strip("/")
    return f"/{path}" if path else ""


def example_body(spec: dict[str, Any], operation: Any) -> dict[str, Any]:
    """`{"json": ...}` or `{"form": ...}` with the operation's examples, or empty values of the right types."""
    if not isinstance(operation, dict):
        return {}
    content = dict(_resolved(spec, operation.get("requestBody")).get("content") or {})
    for parameter in operation.get("parameters") or ():
        if _resolved(spec, parameter).get("in") == "body":
            content["json"] = _resolved(spec, parameter)
    for media, described in content.items():
        if isinstance(described, dict) and ("json" in media or "form-urlencoded" in media):
            return {"json" if "json" in media else "form": _example(spec, described.get("schema"), depth=3)}
    return {}


def _resolved(spec: dict[str, Any], node: Any) -> dict[str, Any]:
    if isinstance(node, dict) and isinstance(reference := node.get("$ref"), str):
        node = spec
        for key in reference.removeprefix("#/").split("/"):
            node = node.get(key) if isinstance(node, dict) else None
    return node if isinstance(node, dict) else {}


def _example(spec: dict[str, Any], schema: Any, depth: int) -> Any:
    schema = _resolved(spec, schema)
    for value in (schema.get("example"), schema.get("default"), *(schema.get("enum") or ())[:1]):
        if isinstance(value, str | int | float):
            return value
    if depth and isinstance(schema.get("properties"), dict):
        return {
            name: _example(spec, inner, depth - 1) for name, inner in list(schema["properties"].items())[:30]
        }
    if depth and "items" in schema:
        return [_example(spec, schema["items"], depth - 1)]
    return {"integer": 0, "number": 0, "boolean": False, "object": {}}.get(str(schema.get("type")), "")
