"""Settings from a recipe's tables and from `name=value` overrides."""

import difflib
import json
from collections.abc import Iterator, Sequence
from types import NoneType, UnionType
from typing import Annotated, Any, TypeVar, Union, get_args, get_origin

from pydantic import TypeAdapter, ValidationError

from .errors import UserError, describe
from .records import Settings

S = TypeVar("S", bound=Settings)


def parse_settings(kind: type[S], values: dict[str, Any], where: str) -> S:
    """`values`, laid over the defaults. `where` (a file's name, say) starts any error message."""
    prefix = f"{where}: " if where else ""
    try:
        return kind.model_validate(_over_defaults(kind, values))
    except ValidationError as error:
        # A misspelt name explains a missing one, so it is reported first.
        for problem in error.errors():
            if problem["type"] == "extra_forbidden":
                name = ".".join(str(part) for part in problem["loc"])
                raise UserError(prefix + _unknown(kind, name)) from error
        given = error.errors()[0]["input"]
        detail = f" (got {given!r})" if isinstance(given, str | int | float) else ""
        raise UserError(f"{prefix}bad setting {describe(error)}{detail}") from error


def with_overrides(settings: S, overrides: Sequence[str]) -> S:
    """A copy with overrides such as `ppo.iterations=3`, `domains=a.com,b.com` or `limit=none`."""
    kind = type(settings)
    annotations = dict(_fields(kind))
    values = settings.model_dump()
    for override in overrides:
        name, equals, text = (part.strip() for part in override.partition("="))
        if not (name and equals):
            raise UserError(f"a setting is written name=value, not {override!r}")
        if name not in annotations:
            raise UserError(_unknown(kind, name))
        *groups, last = name.split(".")
        table = values
        for group in groups:
            if not isinstance(table.get(group), dict):
                table[group] = {}
            table = table[group]
        table[last] = _read_value(text, annotations[name])
    return parse_settings(kind, values, "")


def _read_value(text: str, annotation: Any) -> Any:
    """The field's type decides what the text means, so a model may be named 123."""
    options = _options(annotation)
    is_none = text.lower() in ("none", "null")
    if is_none and NoneType in options:
        return None
    if _accepts(annotation, text):
        return text
    try:
        value = json.loads(text)
    except (ValueError, RecursionError):
        value = text
    if _accepts(annotation, value):
        return value
    if any(get_origin(option) in (list, tuple, set, frozenset) for option in options):
        items = [] if is_none else text.removeprefix("[").removesuffix("]").split(",")
        return [item.strip().strip("'\"") for item in items if item.strip()]
    return text


def _accepts(annotation: Any, value: Any) -> bool:
    try:
        TypeAdapter(annotation).validate_python(value)
    except ValidationError:
        return False
    return True


def _options(annotation: Any) -> list[Any]:
    """The members of a union, or the type alone."""
    if get_origin(annotation) is Annotated:
        return _options(get_args(annotation)[0])
    if get_origin(annotation) in (Union, UnionType):
        return [option for member in get_args(annotation) for option in _options(member)]
    return [annotation]


def _group(annotation: Any) -> type[Settings] | None:
    for option in _options(annotation):
        if isinstance(option, type) and issubclass(option, Settings):
            return option
    return None


def _fields(kind: type[Settings], prefix: str = "") -> Iterator[tuple[str, Any]]:
    """Every dotted name, with its type."""
    for name, field in kind.model_fields.items():
        yield prefix + name, field.annotation
        if group := _group(field.annotation):
            yield from _fields(group, f"{prefix}{name}.")


def _over_defaults(kind: type[Settings], values: dict[str, Any]) -> dict[str, Any]:
    """A table that names one setting keeps the rest of its parent's default for that group."""
    merged = dict(values)
    for name, field in kind.model_fields.items():
        if (group := _group(field.annotation)) and isinstance(values.get(name), dict):
            default = field.get_default(call_default_factory=True)
            base = default.model_dump(exclude_unset=True) if isinstance(default, Settings) else {}
            merged[name] = _over_defaults(group, merge_tables(base, values[name]))
    return merged


def merge_tables(base: Any, top: Any) -> Any:
    if isinstance(base, dict) and isinstance(top, dict):
        return base | {name: merge_tables(base.get(name), value) for name, value in top.items()}
    return top


def _unknown(kind: type[Settings], name: str) -> str:
    names = [known for known, _ in _fields(kind)]
    ungrouped = [known for known in names if known.endswith(f".{name}")]
    closest = ungrouped or difflib.get_close_matches(name, names, n=1, cutoff=0)
    return f"unknown setting {name}; did you mean {' or '.join(closest)}?"
