"""JSON schemas: made from a function's signature, freed of references, and checked against."""

import inspect
from collections.abc import Callable
from typing import Any, cast

import docstring_parser
import jsonref
from jsonschema import Draft202012Validator
from jsonschema.exceptions import best_match
from pydantic import TypeAdapter
from pydantic.json_schema import GenerateJsonSchema
from referencing import Registry

Schema = dict[str, Any]

MAX_NODES = 20_000  # references to references can double a schema's size at each level
MAX_PROBLEM_CHARS = 300


class _Untitled(GenerateJsonSchema):
    """A title only repeats the parameter's name, and the model would have to read it."""

    def field_title_should_be_set(self, schema: Any) -> bool:
        return False


def describe_function(function: Callable[..., Any]) -> tuple[str, Schema]:
    """Its docstring without the sections, and a schema of its parameters."""
    text = docstring_parser.parse(inspect.getdoc(function) or "")
    description = " ".join((text.description or "").split())
    if not description:
        raise TypeError(f"{function.__name__} needs a docstring: it is all that a model knows")
    if inspect.iscoroutinefunction(function):
        raise TypeError(f"{function.__name__} cannot be async: nothing would await it")
    for each in inspect.signature(function).parameters.values():
        is_named = each.kind in (each.POSITIONAL_OR_KEYWORD, each.KEYWORD_ONLY)
        if not is_named or each.annotation is each.empty:
            raise TypeError(f"{function.__name__}: {each} must be a named parameter with a type")
    adapter = TypeAdapter(cast(Any, function))
    schema = inlined(with_references(adapter.json_schema(schema_generator=_Untitled)))
    schema.pop("$defs", None)
    properties = schema.setdefault("properties", {})
    for each in text.params:
        if each.arg_name in properties and each.description:
            properties[each.arg_name]["description"] = " ".join(each.description.split())
    return description, schema


def with_references(document: Any) -> Any:
    """`document`, where each `$ref` stands for its target once it is read. Nothing is fetched."""

    def refuse(uri: str) -> Any:
        raise ValueError(f"{uri} is another document")

    return jsonref.replace_refs(document, loader=refuse)


def inlined(node: Any, max_nodes: int = MAX_NODES) -> Any:
    """A plain copy of part of a `with_references` document. Within itself, a schema is `{}`."""
    nodes = 0

    def copy(node: Any, inside: frozenset[int]) -> Any:
        nonlocal nodes
        if (nodes := nodes + 1) > max_nodes:
            raise ValueError("it is too large once its references are resolved")
        while isinstance(node, jsonref.JsonRef):
            node = node.__subject__
        if id(node) in inside:
            return {}
        if isinstance(node, dict):
            return {str(key): copy(value, inside | {id(node)}) for key, value in node.items()}
        if isinstance(node, list):
            return [copy(value, inside | {id(node)}) for value in node]
        return node

    return copy(node, frozenset())


def problem(schema: Schema, value: Any) -> str | None:
    """The most telling way in which `value` breaks `schema`, if it does."""
    validator = Draft202012Validator(schema, registry=Registry())  # its own would fetch any `$ref`
    try:
        error = best_match(validator.iter_errors(value))
    except (ArithmeticError, ValueError, RecursionError):  # as in 10**400 against a `multipleOf`
        return "a value is too large"
    if error is None:
        return None
    field, message = ".".join(map(str, error.absolute_path)), error.message
    if len(message) > MAX_PROBLEM_CHARS:  # it quotes the value first, and says what is wrong last
        message = f"…{message[-MAX_PROBLEM_CHARS:]}"
    return f"{field}: {message}" if field else message
