"""What a default Telegram install loads, and that whatever it puts off will load."""

import ast
import inspect
import json
import sys
import threading
from importlib import import_module
from pathlib import Path

import pytest

from memory.lazy import lazy_imports
from tests.support import ROOT, until

PACKAGES = ("adapters", "agent", "bot", "i18n", "memory", "proxies", "scheduler")
MOST_LINES = 39_500  # a little above what it loads today
# Each costs a start at least 10 ms or a megabyte.
UNWANTED = """
    alembic babel bs4 chardet cryptography dateutil genai_prices httpx httpx2 huggingface_hub jinja2
    markdown_it mcp numpy PIL prompt_toolkit psycopg pydantic rich tomlkit yaml
"""
SPY = """
import atexit, json, sys

def install(app):
    files = lambda: {name: getattr(module, "__file__", None) for name, module in sys.modules.items()}
    atexit.register(lambda: (app.home / "loaded.json").write_text(json.dumps(files())))
"""


async def test_a_default_install_chats_with_few_lines_and_no_heavy_library(house):
    (house.home / "plugins").mkdir()
    (house.home / "plugins/spy.py").write_text(SPY)
    async with house.app():  # a home's first start also makes its tables and reads its skills
        await house.ask("ben", "Hello")
    async with house.serve():
        assert await house.ask("ben", "Are you there?") == "Hello from the model."
        await until(lambda: house.query("select 1 from checks"))  # the regular work has begun
        house.process.terminate()
        await house.process.wait()
    loaded = json.loads((house.home / "loaded.json").read_text())
    assert loaded.keys() & UNWANTED.split() == set()
    own = [Path(file) for name, file in loaded.items() if file and name.partition(".")[0] in PACKAGES]
    assert 10_000 < sum(file.read_bytes().count(b"\n") for file in own) <= MOST_LINES


def test_every_lazy_import_exists_and_is_used_only_as_a_stand_in_can_be():
    paths = (path for package in PACKAGES for path in (ROOT / package).rglob("*.py"))
    sources = {path: text for path in paths if "\nwith lazy_imports():" in (text := path.read_text())}
    assert sources
    assert [f"{path}: {fault}" for path, text in sources.items() for fault in faults(text)] == []


@pytest.mark.parametrize(
    "use",
    [
        "try: pass\nexcept Refusal: pass",
        "isinstance(1, Refusal)",
        "raise Refusal",
        "class Row(Struct):\n    cause: Refusal",
        "print(BOM)",
        "def read(error: errors.Refusal): pass",
    ],
)
def test_a_use_that_would_fail_or_load_at_once_is_found(use):
    imports = "from memory.errors import Refusal; from memory import errors"
    constant = "; from memory.text_files import BOM" * ("BOM" in use)
    assert len(list(faults(f"with lazy_imports():\n    {imports}{constant}\n{use}"))) == 1


def test_a_module_loads_at_its_first_use_and_its_error_is_raised_there(tmp_path, monkeypatch):
    (tmp_path / "seldom.py").write_text("def double(number): return 2 * number")
    monkeypatch.syspath_prepend(tmp_path)
    beside = {}
    other = threading.Thread(target=exec, args=("from json import dumps", beside))
    with lazy_imports():
        from seldom import double, triple

        other.start()
        other.join()
    assert "seldom" not in sys.modules and beside["dumps"] is json.dumps
    assert double(number=2) == 4
    with pytest.raises(AttributeError, match="triple"):
        triple(2)
    del sys.modules["seldom"]


def faults(source):
    tree = ast.parse(source)
    lazy = {}
    for block in (node for node in tree.body if isinstance(node, ast.With)):
        for statement in block.body:
            module = import_module(statement.module)
            for one in statement.names:
                value = getattr(module, one.name, None) or import_module(f"{module.__name__}.{one.name}")
                lazy[one.asname or one.name] = value
    for name, value in lazy.items():
        if not (inspect.ismodule(value) or callable(value)):
            yield f"{name} is a constant"
    # Stored fields are read by their types.
    fields = {one for node in ast.walk(tree) if getattr(node, "bases", None) for one in node.body}
    hints = {
        hint
        for node in ast.walk(tree)
        if node not in fields or not isinstance(node, ast.AnnAssign)
        for hint in (getattr(node, "annotation", None), getattr(node, "returns", None))
    }
    unevaluated = {
        part
        for function in ast.walk(tree)
        if isinstance(function, ast.FunctionDef | ast.AsyncFunctionDef)
        for node in ast.walk(function)
        if isinstance(node, ast.AnnAssign)
        for part in ast.walk(node.annotation)
    }
    for parent in ast.walk(tree):
        for node in ast.iter_child_nodes(parent):
            if not (isinstance(node, ast.Name) and node.id in lazy) or node in hints or node in unevaluated:
                continue
            is_used = isinstance(parent, ast.Attribute | ast.Dict) or getattr(parent, "func", None) is node
            if parent in hints or (inspect.isclass(lazy[node.id]) and not is_used):
                yield f"line {node.lineno} needs the real {node.id}"
