"""Reading a manifest or a spec, in JSON or YAML, from a file or the web."""

import json
import re
from pathlib import Path
from typing import Any

import requests
import yaml

from ..data.errors import UserError
from ..env.live.addresses import PrivateAddress
from ..env.live.exchange import prepare
from ..env.live.settings import FetchSettings
from ..env.pages.convert import MAX_BYTES
from ..env.web import PageError
from .files import read_short_text
from .plugin_server import MAX_REDIRECTS, PRIVATE, REDIRECTS, redirected, send
from .schemas import inlined

MAX_NODES = 2_000_000  # YAML's aliases can make a small file stand for a vast one


class _Yaml(yaml.SafeLoader):
    """OpenAPI's YAML is 1.2, in which `no`, `12:30` and `2023-01-30` are strings."""


_Yaml.yaml_implicit_resolvers = {}
for _tag, _pattern in {
    "bool": "true|True|TRUE|false|False|FALSE",
    "null": "~|null|Null|NULL|",
    "int": "[-+]?(0|[1-9][0-9]*)",
    "float": r"[-+]?([0-9]*\.[0-9]+([eE][-+]?[0-9]+)?|[0-9]+[eE][-+]?[0-9]+)",
    "merge": "<<",
}.items():
    _Yaml.add_implicit_resolver(f"tag:yaml.org,2002:{_tag}", re.compile(f"(?:{_pattern})$"), None)


def is_url(source: str) -> bool:
    return source.lower().startswith(("http://", "https://"))


def read_document(source: str, settings: FetchSettings) -> dict[str, Any]:
    if is_url(source):
        text = _download(source, settings)
    else:
        text = read_short_text(Path(source), MAX_BYTES)
    try:
        document = _parse(text)
    except (yaml.YAMLError, ValueError, RecursionError) as error:
        mark = getattr(error, "problem_mark", None)
        where = f"{source}, line {mark.line + 1}" if mark else source
        cause = getattr(error, "problem", None) or error
        raise UserError(f"{where}: cannot be read as JSON or YAML: {cause}") from error
    if not isinstance(document, dict):
        raise UserError(f"{source}: neither an ai-plugin.json nor an OpenAPI spec")
    return document


def _parse(text: str) -> Any:
    try:
        return json.loads(text)
    except ValueError:
        return inlined(yaml.load(text, _Yaml), MAX_NODES)


def _download(source: str, settings: FetchSettings) -> str:
    """No key goes with this, so it may be redirected to any address that the rules allow."""
    url, headers = source, {"User-Agent": settings.user_agent}
    try:
        for _ in range(MAX_REDIRECTS + 1):
            reply = send(prepare(requests.Request("GET", url, headers)), settings, MAX_BYTES)
            if reply.status == 200:
                return reply.content.decode("utf-8-sig", "replace")
            if reply.status not in REDIRECTS or "Location" not in reply.headers:
                raise UserError(f"{source}: the site answered {reply.status}")
            url = redirected(url, reply)
    except PageError as error:
        cause = PRIVATE if isinstance(error, PrivateAddress) else error
        raise UserError(f"{source}: {cause}") from error
    raise UserError(f"{source}: the site redirects without end")
