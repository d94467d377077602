"""OpenAPI's schemas, as plain JSON Schema that holds only what a caller needs."""

import re
from typing import Any

from ..env.document import shorten
from ..env.reserved import one_line
from .schemas import Schema

MAX_DESCRIPTION_CHARS = 700  # as GPT Actions allow

_KEPT = (
    *("type", "enum", "const", "default", "format", "multipleOf", "minLength", "maxLength"),
    *("minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum"),
    *("minItems", "maxItems", "uniqueItems", "minProperties", "maxProperties"),
)


def json_schema(source: Any) -> Schema:
    """`source` is of OpenAPI 3.0 or 3.1, and has no references left."""
    if not isinstance(source, dict):
        return {}
    schema = {key: source[key] for key in _KEPT if key in source}
    if description := described(source.get("description")):
        schema["description"] = description
    if _is_python_pattern(source.get("pattern")):
        schema["pattern"] = source["pattern"]
    for key in ("items", "additionalProperties", "not"):
        if key in source:
            schema[key] = source[key] if isinstance(source[key], bool) else json_schema(source[key])
    # Tidied alternatives may overlap, so "exactly one" is left for the server to judge.
    if options := source.get("anyOf") or source.get("oneOf"):
        schema["anyOf"] = [json_schema(each) for each in options]
    _add_properties(schema, source)
    for part in source.get("allOf") or []:
        _merge(schema, json_schema(part))

    # The two things that 3.0 spells in its own way.
    for exclusive, bound in (("exclusiveMinimum", "minimum"), ("exclusiveMaximum", "maximum")):
        if isinstance(schema.get(exclusive), bool) and schema.pop(exclusive) and bound in schema:
            schema[exclusive] = schema.pop(bound)
    if source.get("nullable") is True and isinstance(schema.get("type"), str):
        schema["type"] = [schema["type"], "null"]
    return schema


def described(text: Any) -> str:
    return shorten(one_line(text), MAX_DESCRIPTION_CHARS) if isinstance(text, str) else ""


def _add_properties(schema: Schema, source: Schema) -> None:
    properties = source.get("properties") or {}
    flags = {name: each for name, each in properties.items() if isinstance(each, dict)}
    servers_own = {name for name, each in flags.items() if each.get("readOnly") is True}
    required = source["required"] if isinstance(source.get("required"), list) else []
    # `required: true` on a property is not valid, but OpenAI's own example has it.
    required = [*required, *(name for name, each in flags.items() if each.get("required") is True)]
    if properties:
        kept = [name for name in properties if name not in servers_own]
        schema["properties"] = {name: json_schema(properties[name]) for name in kept}
    if required := [name for name in dict.fromkeys(required) if name not in servers_own]:
        schema["required"] = required


def _merge(schema: Schema, part: Schema) -> None:
    """`allOf` mostly extends an object, and one flat object is easier for a model to fill."""
    for key, value in part.items():
        if key not in schema:
            schema[key] = value
        elif key == "required":
            schema[key] = list(dict.fromkeys([*schema[key], *value]))
        elif key == "properties":
            for name, each in value.items():
                _merge(schema[key].setdefault(name, {}), each)
        elif schema[key] != value and key not in ("description", "default"):
            schema.setdefault("allOf", []).append({key: value})


def _is_python_pattern(pattern: Any) -> bool:
    try:
        re.compile(pattern)
    except (re.error, TypeError, OverflowError):
        return False
    return True
