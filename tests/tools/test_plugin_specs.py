"""Manifests and specs as tools. Nothing here makes a request."""

import json
from pathlib import Path

import pytest
import yaml

from webgpt.data import UserError
from webgpt.tools import ToolError
from webgpt.tools.plugins import load_plugin

SHARED = Path(__file__).parents[3] / "shared" / "web" / "openapi"
SPEC = """
openapi: 3.0.3
paths:
  /trees/{id}:
    parameters:
      - {name: id, in: path, required: true, schema: {type: string}}
    get:
      operationId: read tree
      parameters:
        - $ref: '#/components/parameters/Id'
        - {name: leaves, in: query, schema: {enum: [yes, no, 2023-01-30]}}
        - {name: X-HTTP-Method-Override, in: header, schema: {type: string}}
    put:
      operationId: read-tree
      x-openai-isConsequential: false
      requestBody:
        content: {application/json: {schema: {$ref: '#/components/schemas/Tree'}}}
  /elsewhere: {$ref: 'other.yaml#/Path'}
  /fell:
    get: {x-openai-isConsequential: true}
    post:
      requestBody: {$ref: 'other.yaml#/Body'}
    delete:
      servers: [{url: 'https://other.example'}]
components:
  parameters:
    Id: {name: id, in: path, schema: {type: integer}}
  schemas:
    Plant:
      properties:
        id: {type: integer, readOnly: true}
        name: {type: string, nullable: true, required: true, example: oak}
      required: [id]
    Tree:
      allOf:
        - $ref: '#/components/schemas/Plant'
        - properties:
            height: {type: number, minimum: 0, exclusiveMinimum: true}
            children: {type: array, items: {$ref: '#/components/schemas/Tree'}}
"""


@pytest.fixture
def spec(tmp_path):
    path = tmp_path / "openapi.yaml"
    path.write_text(SPEC)
    (tmp_path / "other.yaml").write_text("Body: {content: {application/json: {}}}")
    return path


def test_operations_become_tools(spec, capsys):
    tools = load_plugin(spec)
    assert [(each.name, each.read_only) for each in tools] == [
        ("read_tree", True),
        ("read_tree_2", False),
        ("get_fell", False),
    ]
    assert tools[0].parameters["properties"] == {
        "id": {"type": "integer"},
        "leaves": {"enum": ["yes", "no", "2023-01-30"]},
    }
    assert tools[1].parameters["required"] == ["id", "name"]
    assert tools[1].parameters["properties"] == {
        "id": {"type": "string"},
        "name": {"type": ["string", "null"]},
        "height": {"type": "number", "exclusiveMinimum": 0},
        "children": {"type": "array", "items": {}},
    }
    notes = capsys.readouterr().err
    assert "left out POST /fell" in notes and "DELETE /fell: it has a server of its own" in notes
    assert "left out /elsewhere" in notes
    with pytest.raises(ToolError, match="height"):
        tools[1].call({"id": "1", "name": None, "height": 0})
    with pytest.raises(UserError, match="add ,server=URL"):
        tools[0].call({"id": 1})


def test_a_saved_manifest_takes_the_spec_beside_it(spec, webgpt):
    manifest = {"name_for_model": "wood", "description_for_model": "Use metres."}
    manifest["api"] = {"url": "/.well-known/openapi.yaml"}
    path = spec.with_name("ai-plugin.json")
    path.write_text(json.dumps(manifest))
    listed = webgpt("tools", "list", "--plugin", path).stdout
    assert "wood_read_tree(id, leaves?) [read-only]" in listed
    assert listed.count("Use metres.") == 1
    assert "oak_get_fell" in webgpt("tools", "list", "--plugin", f"{path},name=oak").stdout
    assert "no option kye" in webgpt("tools", "list", "--plugin", f"{path},kye=A", ok=False).stderr


ALIASES = "a0: &a0 [x]\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}]\n" for n in range(40))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "neither"),
        ("swagger: '2.0'", "nor an OpenAPI 3 spec"),
        ("a: 1\nb: [", "line 2"),
        ("a: !!python/name:os.getcwd", "cannot be read"),
        ("openapi: 3.1.0\npaths: 3", "not a valid OpenAPI spec"),
        ("openapi: 3.1.0\nservers: [{}]", "'url' is missing"),
        ("openapi: 3.1.0\npaths: {'@b.example/': {get: {}}}", "no operation"),
        ("openapi: 3.1.0\npaths: {/a: {$ref: '#/paths/~1a'}}", "no operation"),
        ("name_for_model: a", "api: Field required"),
        ("name_for_model: a\napi: {url: 'file:///nowhere.yaml'}", "not a web address"),
        pytest.param(ALIASES, "too large", id="aliases"),
        pytest.param(" " * 2001, "longer than 2,000", id="oversized"),
    ],
)
def test_a_bad_file_is_a_users_error(tmp_path, monkeypatch, text, message):
    monkeypatch.setattr("webgpt.tools.plugin_files.MAX_NODES", 1000)
    monkeypatch.setattr("webgpt.tools.plugin_files.MAX_BYTES", 2000)
    (tmp_path / "bad.yaml").write_text(text)
    with pytest.raises(UserError, match=message):
        load_plugin(tmp_path / "bad.yaml")


@pytest.mark.skipif(not SHARED.is_dir(), reason="the published specs are not here")
def test_every_published_spec_and_manifest_loads():
    files = [path for path in SHARED.rglob("*") if path.suffix in (".json", ".yaml")]
    manifests = [path for path in files if "name_for_model" in path.read_text()]
    counts = {}
    for path in set(files) - set(manifests):
        paths = yaml.load(path.read_text(), yaml.CBaseLoader)["paths"]
        counts[path] = sum(len(item.keys() - {"parameters"}) for item in paths.values())
        assert len(load_plugin(path)) == counts[path], path
    for path in manifests:
        folder = path.relative_to(SHARED).parts[0]
        specs = (SHARED / folder).glob(f"specs/{path.stem}.*")
        spec = next(specs, SHARED / folder / "openapi.yaml")
        assert len(load_plugin(path, spec=spec)) == counts[spec], path
    assert (len(counts), len(manifests)) == (9, 10)
