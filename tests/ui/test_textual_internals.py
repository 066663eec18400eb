"""Only `ui/textual_internals.py` may use the private parts of Textual."""

import ast
import importlib
import inspect
import re
from functools import cache
from pathlib import Path

import pytest
from textual.widget import Widget

import ciwatch.ui

ROOT = Path(ciwatch.ui.__file__).parent
# A named tuple's public method.
PUBLIC = {"_replace"}


def is_private(name):
    return name.startswith("_") and not name.endswith("__") and name not in PUBLIC


def is_self(node):
    return ast.unparse(node) in ("self", "super()")


@cache
def attributes_of(cls):
    return {*vars(cls), *re.findall(r"self\.(_\w+)", Path(inspect.getfile(cls)).read_text(encoding="utf-8"))}


def private_uses(source, classes):
    """Yield the private modules imported, and the private names that are reached for or overridden."""
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.Import | ast.ImportFrom):
            paths = (f"{getattr(node, 'module', '')}.{each.name}".strip(".") for each in node.names)
            yield from (path for path in paths if re.match(r"textual.*\.(_|drivers)", path))
        elif isinstance(node, ast.Attribute) and is_private(node.attr) and not is_self(node.value):
            yield node.attr
        elif isinstance(node, ast.ClassDef) and node.name in classes:
            bases = [base for base in classes[node.name].__mro__ if base.__module__.startswith("textual")]
            names = {getattr(each, "attr", None) or getattr(each, "name", "") for each in ast.walk(node)}
            for name in sorted(filter(is_private, filter(None, names))):
                if any(name in attributes_of(base) for base in bases):
                    yield name


def test_no_other_module_uses_a_private_part_of_textual():
    found = {}
    for path in ROOT.rglob("*.py"):
        name = ".".join(path.relative_to(ROOT).with_suffix("").parts)
        if path.stem not in ("textual_internals", "__init__"):
            classes = vars(importlib.import_module(f"ciwatch.ui.{name}"))
            found[name] = list(private_uses(path.read_text(encoding="utf-8"), classes))
    assert {name: uses for name, uses in found.items() if uses} == {}


@pytest.mark.parametrize(
    "source",
    [
        "from textual._styles_cache import StylesCache",
        "import textual._compositor",
        "node._task",
        "class Pane:\n def title(self): return self._border_title",
        "class Pane:\n def _size_updated(self): pass",
    ],
)
def test_each_kind_of_use_is_noticed(source):
    assert list(private_uses(source, {"Pane": Widget}))
