"""One operation of an OpenAPI 3 spec: the schema of its arguments, and the request they make."""

import json
import re
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from typing import Any
from urllib.parse import quote, urlencode

import requests
from jsonschema import Draft202012Validator

from .openapi_schemas import described, json_schema
from .schemas import Schema, inlined
from .tool import Arguments, ToolError

METHODS = ("get", "put", "post", "delete", "options", "head", "patch", "trace")
FORM, MULTIPART = "application/x-www-form-urlencoded", "multipart/form-data"
WHOLE_BODY, BODY_FIELD = "body", "field"

# A model may not set these: they choose the site, the method, the user or the body's length.
_OUR_HEADERS = re.compile(
    r"accept(-encoding)?|(proxy-)?authorization|connection|content-(length|type)|cookie|host"
    r"|transfer-encoding|x-(http-)?method(-override)?|x-forwarded-.*|x-(original|rewrite)-url",
    re.IGNORECASE,
)
_SEPARATORS = {"spaceDelimited": " ", "pipeDelimited": "|"}


@dataclass(frozen=True)
class _Slot:
    """Where one argument goes."""

    name: str
    place: str  # path, query, header, cookie, WHOLE_BODY or BODY_FIELD
    style: str = "form"
    explode: bool = True


class Operation:
    """`shared` are the path's own parameters. `withheld` names those that carry the key."""

    def __init__(
        self, method: str, path: str, source: Any, shared: Any, withheld: Collection[str] = ()
    ) -> None:
        if not path.startswith("/"):
            raise ValueError("its path does not start with /")
        self.method, self.path = method.upper(), path
        self.id = str(source.get("operationId") or f"{method} {path}")
        texts = dict.fromkeys(described(source.get(key)) for key in ("summary", "description"))
        self.description = ": ".join(filter(None, texts)) or f"{self.method} {path}"
        # A spec may say that its GET changes things. It is not believed when it says the opposite.
        self.read_only = method == "get" and not source.get("x-openai-isConsequential")
        self.parameters: Schema = {"type": "object", "properties": {}, "required": []}
        self.parameters["additionalProperties"] = False
        self._slots: dict[str, _Slot] = {}
        self._media_type, self._needs_body = "", False

        declared = [*inlined(shared or []), *inlined(source.get("parameters") or [])]
        self._add_parameters(declared, {name.lower() for name in withheld})
        if body := source.get("requestBody"):
            self._add_body(body)
        Draft202012Validator.check_schema(self.parameters)

    def request(self, server: str, arguments: Arguments) -> requests.Request:
        path, query, headers, cookies = self.path, [], {}, []
        body: Any = {} if self._needs_body else None
        for argument, value in arguments.items():
            slot = self._slots[argument]
            if slot.place == WHOLE_BODY:
                body = value
            elif slot.place == BODY_FIELD:
                body = (body or {}) | {slot.name: value}
            elif slot.place == "path":
                path = path.replace(f"{{{slot.name}}}", _segment(argument, value))
            elif value is None:
                continue
            elif slot.place == "query":
                query += _pairs(slot, value)
            elif slot.place == "header":
                headers[slot.name] = _header(argument, value)
            else:
                cookies.append(f"{slot.name}={quote(_text(value), safe='')}")
        if cookies:
            headers["Cookie"] = "; ".join(cookies)
        request = requests.Request(self.method, server + path, headers, params=query)
        if body is not None:
            self._attach(request, body)
        return request

    def _add_parameters(self, declared: list[Any], withheld: set[str]) -> None:
        in_path = re.findall(r"{([^{}]+)}", self.path)
        implied = [{"name": name, "in": "path", "schema": {"type": "string"}} for name in in_path]
        # Of two with one name and place, the later counts.
        for (name, place), each in {(p["name"], p["in"]): p for p in implied + declared}.items():
            if place not in ("path", "query", "header", "cookie"):
                raise ValueError(f"{name} is in {place!r}")
            is_ours = place == "header" and _OUR_HEADERS.fullmatch(name)
            if is_ours or (place != "path" and name.lower() in withheld):
                continue
            content = next(iter((each.get("content") or {}).values()), None)
            schema = json_schema((content or each).get("schema"))
            if description := described(each.get("description")):
                schema["description"] = description
            style = "json" if content else each.get("style", "form")
            slot = _Slot(name, place, style, each.get("explode", style == "form"))
            self._add(slot, schema, place == "path" or each.get("required") is True)

    def _add_body(self, body: Any) -> None:
        content, is_required = body.get("content") or {}, body.get("required") is True
        usable = [kind for kind in content if _is_json(kind)]
        usable += [kind for kind in content if kind.startswith((FORM, MULTIPART, "text/"))]
        if not usable:
            raise ValueError(f"its body is not JSON, a form or text, but {', '.join(content)}")
        self._media_type = usable[0]
        schema = json_schema(inlined((content[self._media_type] or {}).get("schema")))
        fields, required = schema.get("properties"), schema.get("required", [])
        is_open = any(schema.get(key) for key in ("additionalProperties", "anyOf", "allOf"))
        if fields and not is_open and not fields.keys() & self._slots.keys():
            self._needs_body = is_required
            for name, each in fields.items():
                self._add(_Slot(name, BODY_FIELD), each, name in required)
        else:
            self._add(_Slot("body", WHOLE_BODY), schema, is_required)

    def _add(self, slot: _Slot, schema: Schema, is_required: bool) -> None:
        argument = slot.name
        while argument in self._slots:
            argument = f"{slot.place}_{argument}"
        self._slots[argument], self.parameters["properties"][argument] = slot, schema
        if is_required:
            self.parameters["required"].append(argument)

    def _attach(self, request: requests.Request, body: Any) -> None:
        kind = self._media_type
        if kind.startswith((FORM, MULTIPART)):
            if not isinstance(body, dict):
                raise ToolError("body must be a JSON object.")
            pairs = [pair for name in body for pair in _pairs(_Slot(name, "form"), body[name])]
            if kind.startswith(MULTIPART):
                request.files = [(name, (None, text)) for name, text in pairs]
                return
            request.data = urlencode(pairs)
        else:
            request.data = (json.dumps(body) if _is_json(kind) else _text(body)).encode()
        kind = "application/json" if kind == "*/*" else kind
        request.headers = {**request.headers, "Content-Type": kind}


def _is_json(media_type: str) -> bool:
    return media_type == "*/*" or media_type.partition(";")[0].strip().endswith("json")


def _text(value: Any) -> str:
    return value if isinstance(value, str) else json.dumps(value)


def _joined(value: Any, separator: str = ",") -> str:
    if isinstance(value, dict):
        value = [part for pair in value.items() for part in pair]
    return separator.join(map(_text, value)) if isinstance(value, list) else _text(value)


def _pairs(slot: _Slot, value: Any) -> Iterator[tuple[str, str]]:
    if slot.style == "json":
        yield slot.name, json.dumps(value)
    elif isinstance(value, dict) and slot.style == "deepObject":
        yield from ((f"{slot.name}[{key}]", _text(each)) for key, each in value.items())
    elif isinstance(value, dict) and slot.place == "form":
        yield slot.name, json.dumps(value)
    elif isinstance(value, dict) and slot.explode:
        yield from ((key, _text(each)) for key, each in value.items())
    elif isinstance(value, list) and slot.explode:
        yield from ((slot.name, _text(each)) for each in value)
    else:
        yield slot.name, _joined(value, _SEPARATORS.get(slot.style, ","))


def _segment(argument: str, value: Any) -> str:
    """Escaping is not enough: many servers undo it before they choose a route."""
    text = _joined(value)
    if text in ("", ".", "..") or "/" in text or "\\" in text:
        raise ToolError(f"{argument} goes into a path: it cannot be empty, dots, or hold a slash.")
    return quote(text, safe=",")


def _header(argument: str, value: Any) -> str:
    text = _joined(value).strip()
    if not (text.isascii() and text.isprintable()):
        raise ToolError(f"{argument} goes into a header: it must be one line of ASCII.")
    return text
