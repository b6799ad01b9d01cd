"""JSON Schemas of the files that users write, for editors."""

import warnings
from typing import Any

from pydantic import BaseModel


def json_schema(model: type[BaseModel]) -> dict[str, Any]:
    """The schema as people write the file: an empty value, one value for a list, and bare numbers for text."""

    def lenient(node: Any) -> Any:
        if not isinstance(node, dict):
            return [lenient(item) for item in node] if isinstance(node, list) else node
        node = {key: lenient(value) for key, value in node.items()}
        if node.get("type") == "array" and "items" in node:
            return {"anyOf": [node, node["items"]]}
        if node.get("type") == "string" and "enum" not in node:
            return node | {"type": ["string", "number", "boolean"]}
        return node | {"type": ["object", "null"]} if node.get("type") == "object" else node

    with warnings.catch_warnings(action="ignore"):
        return {
            "$schema": "https://json-schema.org/draft/2020-12/schema",
            **lenient(model.model_json_schema()),
        }
