"""A ChatGPT plugin's `ai-plugin.json`, or a bare OpenAPI 3 spec, as tools."""

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any
from urllib.parse import urljoin, urlsplit

from jsonref import JsonRefError
from jsonschema import SchemaError
from pydantic import BaseModel

from ..data.errors import UserError
from ..data.files import validate
from ..data.runtime.progress import note
from ..env.live.settings import FetchSettings
from ..env.reserved import one_line
from .openapi import METHODS, Operation
from .plugin_files import is_url, read_document
from .plugin_server import Key, Server, origin
from .schemas import inlined, with_references
from .tool import Tool

WELL_KNOWN = "/.well-known/ai-plugin.json"
MAX_NAME_CHARS = 64  # the OpenAI API's limit, as is the alphabet of a name
MAX_ABOUT_CHARS = 8000
PUBLIC_ONLY = FetchSettings()

# A spec is someone else's JSON: any part of it may be missing or of the wrong type.
_MALFORMED = (AttributeError, LookupError, TypeError, ValueError, RecursionError, JsonRefError)


class _Api(BaseModel):
    url: str


class _Auth(BaseModel):
    authorization_type: str | None = None


class _Manifest(BaseModel):
    name_for_model: str
    description_for_model: str = ""
    auth: _Auth = _Auth()
    api: _Api


def load_plugin(
    source: str | Path,
    *,
    key: str | None = None,
    server: str | None = None,
    name: str | None = None,
    spec: str | Path | None = None,
    settings: FetchSettings = PUBLIC_ONLY,
) -> list[Tool]:
    """One tool for each operation. `source` is a file, a URL, or a site that has a manifest.

    Args:
        key: The environment variable that holds the key. The user names it, never the plugin,
            which could otherwise ask for any secret.
        server: In place of the spec's own.
        name: Starts each tool's name. By default a manifest's `name_for_model`, or nothing.
        spec: In place of the one that a manifest points to.
    """
    source = str(source)
    try:
        if is_url(source) and urlsplit(source).path in ("", "/"):
            source = urljoin(source, WELL_KNOWN)
        document, manifest = read_document(source, settings), None
        spec_url = spec_source = source
        if "api" in document or "name_for_model" in document:
            manifest = validate(_Manifest, document, source)
            spec_url = urljoin(source, manifest.api.url) if is_url(source) else manifest.api.url
            spec_source = str(spec or _spec_source(source, spec_url))
            document = read_document(spec_source, settings)
        if not str(document.get("openapi")).startswith("3."):
            raise UserError(f"{source}: neither an ai-plugin.json nor an OpenAPI 3 spec")
        api = with_references(document)
        secret = _read_key(key, api, manifest) if key is not None else None
        url = server or _server_url(api.get("servers"), spec_url)
        # What was downloaded may direct the key only to the host that the user chose.
        site = source if is_url(source) else spec_source
        if secret and is_url(site) and not server and _host(url) != _host(site):
            raise UserError(f"{site} would send the key to {url}; to agree, add ,server={url}")
        target = Server(url, secret, settings) if server or is_url(url) else None
        operations = list(_operations(api, source, secret))
    except _MALFORMED as error:
        raise UserError(f"{source}: not a valid OpenAPI spec: {_cause(error)}") from error
    if not operations:
        raise UserError(f"{source}: has no operation that can be used")

    prefix = name if name is not None else manifest.name_for_model if manifest else ""
    about = one_line(manifest.description_for_model)[:MAX_ABOUT_CHARS] if manifest else ""
    tools: dict[str, Tool] = {}
    for operation in operations:
        tool_name = _unique(f"{prefix} {operation.id}", tools)
        # The plugin's own instructions can be long, so only its first tool has them.
        extra = f" (About this plugin: {about})" if about and not tools else ""
        tools[tool_name] = _tool(tool_name, operation.description + extra, operation, target)
    return list(tools.values())


def parse_plugin_option(text: str) -> tuple[str, dict[str, str]]:
    """`openapi.yaml,key=TODO_KEY` as the arguments of `load_plugin`."""
    source, *rest = re.split(r",\s*([a-z]+)=", text)
    options = dict(zip(rest[::2], rest[1::2], strict=True))
    if unknown := [each for each in options if each not in ("key", "server", "name", "spec")]:
        raise UserError(f"--plugin has no option {unknown[0]}; it has key, server, name and spec")
    return source, options


def _tool(name: str, description: str, operation: Operation, server: Server | None) -> Tool:
    def call(**arguments: Any) -> str:
        if server is None:
            raise UserError(f"{name}: its spec names no server; add ,server=URL to --plugin")
        return server.call(operation.request(server.url, arguments))

    return Tool(name, description, operation.parameters, call, operation.read_only)


def _spec_source(manifest: str, url: str) -> str:
    """A saved manifest takes the copy beside it. A manifest can name no other file."""
    beside = Path(manifest).parent / Path(urlsplit(url).path).name
    if not is_url(manifest) and beside.is_file():
        return str(beside)
    if not is_url(url):
        raise UserError(f"{manifest}: its api.url is not a web address; add ,spec=FILE")
    return url


def _server_url(servers: Any, spec_url: str) -> str:
    """The first server. A relative one, or none, counts from where the spec is served."""
    first: Any = servers[0] if servers else {"url": "/"}
    url = first["url"]
    for variable, choices in (first.get("variables") or {}).items():
        url = url.replace(f"{{{variable}}}", str(choices["default"]))
    return urljoin(spec_url, url) if is_url(spec_url) else url


def _host(url: str) -> str | None:
    return found[1] if (found := origin(url)) else None


def _read_key(variable: str, api: Any, manifest: _Manifest | None) -> Key:
    secret = os.environ.get(variable, "").strip()
    if not secret:  # not echoed: it may be the key itself
        raise UserError("the plugin's key= must name an environment variable that is set")
    if not (secret.isascii() and secret.isprintable()):
        raise UserError(f"${variable} is not one line of ASCII")
    if manifest and (kind := manifest.auth.authorization_type):
        return Key(secret, scheme="Basic" if kind == "basic" else "Bearer")
    schemes = inlined((api.get("components") or {}).get("securitySchemes") or {})
    wanted = [name for option in api.get("security") or [] for name in option if name in schemes]
    # Where there is a choice, a header: a query ends up in logs, and a cookie is for browsers.
    options = [schemes[name] for name in wanted] or schemes.values()
    scheme = min(options, key=lambda each: each.get("in", "header") != "header", default={})
    if scheme.get("type") == "apiKey" and scheme["in"] in ("header", "query", "cookie"):
        return Key(secret, scheme["in"], scheme["name"], scheme="")
    return Key(secret, scheme="Basic" if str(scheme.get("scheme")).lower() == "basic" else "Bearer")


def _operations(api: Any, source: str, key: Key | None) -> Iterator[Operation]:
    withheld = [key.name] if key else []
    for path, item in (api.get("paths") or {}).items():
        methods = []
        with _or_left_out(source, path):  # a whole path can be a reference
            methods = [m for m in METHODS if not path.startswith("x-") and item and m in item]
        for method in methods:
            with _or_left_out(source, f"{method.upper()} {path}"):
                operation = item[method] or {}
                servers = operation.get("servers") or item.get("servers")
                if servers and _server_url(servers, "") != _server_url(api.get("servers"), ""):
                    raise ValueError("it has a server of its own")
                yield Operation(method, path, operation, item.get("parameters"), withheld)


@contextmanager
def _or_left_out(source: str, part: str) -> Iterator[None]:
    """What cannot be used is left out with a note, so that the rest of the API can be."""
    try:
        yield
    except (*_MALFORMED, SchemaError) as error:
        note(one_line(f"{source}: left out {part}: {_cause(error)}"))


def _unique(words: str, taken: dict[str, Tool]) -> str:
    name = "_".join(re.findall(r"[A-Za-z0-9]+", words))[:MAX_NAME_CHARS] or "call"
    base, number = name[: MAX_NAME_CHARS - 6], 1
    while name in taken:
        name = f"{base}_{(number := number + 1)}"
    return name


def _cause(error: Exception) -> str:
    if isinstance(error, KeyError):
        return f"{error} is missing"
    return str(error.message if isinstance(error, JsonRefError | SchemaError) else error)
