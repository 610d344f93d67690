"""A dialect is one file, and nothing else names it."""

import sys

from otel_eval.dialects import conventions, reader
from otel_eval.dialects.registry import built_in_dialects
from tests.building import load, load_one, span

ACME = """
from otel_eval.dialects.dialect import Dialect

DIALECT = Dialect("acme", marks=("acme.",), kind=(lambda span: "tool",), tool_name=("acme.tool",))
"""


def forget_dialects():
    built_in_dialects.cache_clear()
    reader._dialect_for.cache_clear()
    sys.modules.pop(f"{conventions.__name__}.acme", None)


def test_a_new_file_is_found_and_outranks_the_standard(tmp_path, monkeypatch, request):
    step = [span("step", 0, 1, {"acme.tool": "refund"})]
    both = [span("step", 0, 1, {"acme.tool": "refund", "gen_ai.tool.name": "dispatch"})]
    assert load(step) == []

    (tmp_path / "acme.py").write_text(ACME, encoding="utf-8")
    monkeypatch.setattr(conventions, "__path__", [*conventions.__path__, str(tmp_path)])
    request.addfinalizer(forget_dialects)
    forget_dialects()

    assert [load_one(spans).tool_calls[0].name for spans in (step, both)] == ["refund", "refund"]


def test_every_convention_has_a_dialect_with_a_name_of_its_own():
    names = [dialect.name for dialect in built_in_dialects()]
    modules = [module for name, module in sys.modules.items() if name.startswith(f"{conventions.__name__}.")]

    assert len(set(names)) == len(names)
    assert {module.DIALECT.name for module in modules} <= set(names)
