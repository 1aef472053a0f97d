"""docs/known-faults.md names tests that exist, and says rightly which need a real GPU."""

import ast
import re
from pathlib import Path

TESTS = Path(__file__).resolve().parent.parent
PAGE = (TESTS.parent / "docs" / "known-faults.md").read_text()
MENTION = re.compile(r"`(\w+)::(\w+)`( †)?")


def defined_in(path):
    """Each test's name, as the page writes it -> whether it needs a real GPU."""
    body = ast.parse(path.read_text()).body
    for_all = [n for n in body if ast.unparse(n).startswith("pytestmark =")]
    return {
        node.name.removeprefix("test_"): any(
            "pytest.mark.gpu" in ast.unparse(mark) for mark in (*node.decorator_list, *for_all)
        )
        for node in body
        if isinstance(node, ast.FunctionDef) and node.name.startswith("test_")
    }


def wrong_mentions(text):
    return [
        f"{file}::{name}"
        for file, name, dagger in MENTION.findall(text)
        if [defined_in(path).get(name) for path in TESTS.glob(f"*/test_{file}.py")]
        != [bool(dagger)]
    ]


def test_each_test_that_the_page_names_exists_and_is_marked_rightly():
    assert wrong_mentions(PAGE) == []


def test_each_fault_has_a_test_that_needs_no_gpu():
    rows = [line for line in PAGE.splitlines() if re.match(r"\| (?!Fault )", line)]
    assert rows
    for row in rows:
        assert any(not dagger for *_, dagger in MENTION.findall(row)), row


def test_a_wrong_file_name_or_mark_is_found():
    right = "field_page::a_wrong_file_name_or_mark_is_found"
    assert wrong_mentions(f"`{right}`") == []
    assert len(wrong_mentions(f"`{right}` †, `x{right}`, `{right}x`")) == 3
