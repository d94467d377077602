"""Each folder imports only those below it, and starting up does not import torch."""

import ast
import subprocess
import sys
from importlib.util import resolve_name
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent
MAY_IMPORT = {
    "data": set(),
    "env": {"data"},
    "labeling": {"data", "env"},
    "policy": {"data", "env"},
    "reward": {"data", "env", "policy"},
    "tools": {"data", "env", "policy"},
    "evaluation": {"data", "env", "policy", "reward", "tools"},
    "training": {"data", "env", "policy", "reward", "tools", "evaluation"},
    "cli": {"data", "env", "labeling", "policy", "reward", "tools", "evaluation", "training"},
}


def imported_names(path):
    package = ".".join(["webgpt", *path.relative_to(ROOT).parent.parts])
    for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            module = resolve_name("." * node.level + (node.module or ""), package)
            yield from (f"{module}.{alias.name}" for alias in node.names)


@pytest.mark.parametrize("folder", MAY_IMPORT)
def test_a_folder_imports_only_what_it_may(folder):
    for path in (ROOT / folder).rglob("*.py"):
        names = [name.split(".") for name in imported_names(path)]
        ours = {name[1] for name in names if name[0] == "webgpt" and len(name) > 1}
        assert ours <= MAY_IMPORT[folder] | {folder}, path
        # A bare `import data` works in a checkout and fails once installed.
        assert not {name[0] for name in names} & set(MAY_IMPORT), path


def test_every_package_has_a_rule():
    assert {path.parent.name for path in ROOT.glob("*/__init__.py")} - {"tests"} <= set(MAY_IMPORT)


def test_help_and_the_light_packages_do_not_import_torch():
    program = """
import sys
from webgpt.cli.main import main
assert "pydantic" not in sys.modules, "--help waits for pydantic"
import webgpt.data, webgpt.env, webgpt.evaluation, webgpt.labeling
sys.argv = ["webgpt", "--help"]
try:
    main()
finally:
    assert "torch" not in sys.modules, "torch was imported"
"""
    result = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
    assert "Usage" in result.stdout
