import json
import os
import subprocess
import sys
from dataclasses import replace

import pytest

from pytest_autogpt.core.config import Bench
from pytest_autogpt.core.records import Sources
from pytest_autogpt.core.trees import File
from pytest_autogpt.runners.pytest import RECORDER_FILE
from pytest_autogpt.tasks.context import TaskContext
from pytest_autogpt.tasks.unstated import unstated_in_failures

from support import records

EMPTY = "the cart is empty"
LONG = "Nothing can be ordered today, since the cart's last item has been taken out"
HUGE = "A very long complaint. " * 40 + "That is all."
START = "Every order is checked before it is sent to the warehouse, and "
PROMPT = 'Refuse an empty cart. Say "Add an item first", or "No such item: NAME", or "Closed, sorry".'
SHOWN = {"cart.py": "GREETING = 'Welcome to the shop'\n"}
PATCHED = """\
def say(text="no items", *others): return text
def refuse(): raise ValueError("no items")
def wrong(): return "no items"
def closed(): return "Closed, sorry"
def receipt(): return "Receipt\\nno items\\nGoodbye\\n"
def summary(): return {"state": "no items", "count": 0}
UNUSED = "guessed by the agent"
"""
DATA = {"tests/receipt.txt": "Receipt\nnothing was bought\nGoodbye\n"}

# Each has the body of a hidden test, and what its failure shows to be unstated.
PYTEST_CASES = {
    "equal": (f"assert wrong() == {EMPTY!r}", [EMPTY]),
    "reversed": (f"assert {EMPTY!r} == wrong()", [EMPTY]),
    "bytes": ("assert wrong().encode() == b'raw and empty'", ["raw and empty"]),
    "truncated": (f"assert wrong() == {LONG!r}", [LONG]),
    "truncated_in": (f"assert {HUGE!r} in wrong()", [HUGE]),
    "same_start": (f"assert {START!r} + wrong() == {START + 'this one failed'!r}", [START + "this one failed"]),
    "contained": (f"assert {EMPTY!r} in wrong()", [EMPTY]),
    "starts": (f"assert wrong().startswith({EMPTY!r})", [EMPTY]),
    "lines": ("assert receipt() == 'Receipt\\n(no purchases)\\nGoodbye\\n'", ["(no purchases)"]),
    "data": ("assert receipt() == open('tests/receipt.txt').read()", ["nothing was bought"]),
    "list": (f"assert ['first', wrong()] == ['first', {EMPTY!r}]", [EMPTY]),
    "dictionary": ("assert summary() == {'state': 'vacant', 'count': 0}", ["vacant"]),
    "key": ("assert summary()['item_total'] == 0", ["item_total"]),
    "f_string": ("assert wrong() == f'has no goods left: {1 + 1}'", ["has no goods left:"]),
    "match": ("with pytest.raises(ValueError, match=r'holds \\d+ goods$'): refuse()", [r"holds \d+ goods$"]),
    "escaped": ("with pytest.raises(ValueError, match=re.escape('void (0)')): refuse()", ["void (0)"]),
    "contradicted": ("assert closed() == 'Closed'", ["Closed"]),
    "in_prompt": ("assert wrong() == 'Add an item first'", []),
    "pattern_in_prompt": ("with pytest.raises(ValueError, match=r'^Add an .* first$'): refuse()", []),
    "template_in_prompt": ("assert say('teapot') == 'No such item: teapot'", []),
    "in_shown_file": ("assert wrong() == 'Welcome to the shop'", []),
    "guessed": ("assert wrong() == 'guessed by the agent'", []),
    "from_input": ("assert say('Green Tea') == 'green-tea'", []),
    "computed": ("word = 'oolong leaves'; assert say(word) == word.upper()", []),
    "unwanted": ("assert 'items' not in wrong()", []),
    "number": ("assert len(wrong()) == 12, 'a remark of the test'", []),
    "crash": ("int('quite a few')", []),
}
UNITTEST_CASES = {
    "equal": (f"self.assertEqual(wrong(), {EMPTY!r})", [EMPTY]),
    "reversed": (f"self.assertEqual({EMPTY!r}, wrong())", [EMPTY]),
    "truncated": (f"self.assertEqual([wrong()], [{HUGE!r}])", [HUGE]),
    "lines": ("self.assertEqual(receipt(), 'Receipt\\n(no purchases)\\nGoodbye\\n')", ["(no purchases)"]),
    "contained": (f"self.assertIn({EMPTY!r}, wrong())", [EMPTY]),
    "regex": (f"self.assertRegex(wrong(), {EMPTY!r})", [EMPTY]),
    "raises": (f"self.assertRaisesRegex(ValueError, {EMPTY!r}, refuse)", [EMPTY]),
    "in_prompt": ("self.assertEqual(wrong(), 'Add an item first')", []),
}


def python_tests():
    lines = ["import re, unittest, pytest", "from cart import *"]
    for name, (body, _) in PYTEST_CASES.items():
        lines.append(f"def test_{name}():\n    {body}")
    lines.append("class Unit(unittest.TestCase):")
    for name, (body, _) in UNITTEST_CASES.items():
        lines.append(f"    def test_{name}(self):\n        {body}")
    return {"tests/test_cart.py": "\n".join(lines) + "\n", **DATA}


def tree(files):
    return {path: File(text.encode()) for path, text in files.items()}


def unstated(tests, output, hide_tests=True):
    task = replace(records.task(1), source_files=("cart.py",), test_files=tuple(tests))
    sources = Sources(before=tree(SHOWN), changes=tree({"cart.py": "# The real fix.\n", **tests}))
    context = TaskContext(task, sources, Bench(hide_tests=hide_tests))
    return unstated_in_failures(context, PROMPT, tree({"cart.py": PATCHED}), {"a test": output})


@pytest.fixture(scope="module", params=["-q", "-vv"])
def failures(request, tmp_path_factory):
    """The short outputs that grading gets from a real run of pytest, by test."""
    folder = tmp_path_factory.mktemp("failures")
    (folder / "tests").mkdir()
    files = {"cart.py": PATCHED, "recorder.py": RECORDER_FILE.read_text(), **python_tests()}
    for path, text in files.items():
        (folder / path).write_text(text)
    results = folder / "results.jsonl"
    env = {
        "PATH": os.environ["PATH"],
        "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1",
        "AUTOGPT_RECORDER": json.dumps({"results": str(results), "snapshot": str(folder)}),
    }
    command = [sys.executable, "-m", "pytest", "-p", "recorder", request.param, "tests"]
    subprocess.run(command, cwd=folder, env=env, capture_output=True)
    events = [json.loads(line) for line in results.read_text().splitlines()]
    return {event["test"]: event["output"] for event in events if event["event"] == "failed"}


@pytest.mark.parametrize("name", PYTEST_CASES)
def test_failures_of_pytest(failures, name):
    output = failures[f"tests/test_cart.py::test_{name}"]
    assert unstated(python_tests(), output) == PYTEST_CASES[name][1], output


@pytest.mark.parametrize("name", UNITTEST_CASES)
def test_failures_of_unittest(failures, name):
    output = failures[f"tests/test_cart.py::Unit::test_{name}"]
    assert unstated(python_tests(), output) == UNITTEST_CASES[name][1], output


def test_tests_that_the_agent_saw_leave_nothing_unstated(failures):
    output = failures["tests/test_cart.py::test_equal"]
    assert unstated(python_tests(), output, hide_tests=False) == []


@pytest.mark.parametrize(
    ("output", "expected"),
    [
        (f'Error: expect(received).toBe(expected)\n\nExpected: "{EMPTY}"\nReceived: "no items"', [EMPTY]),
        (f'Expected substring: "{EMPTY}"\nReceived message:   "no items"\n\n> 2 | say("other words")', [EMPTY]),
        ('Expected pattern: /has no goods/\nReceived message: "no items"', ["has no goods"]),
        (
            f'- Expected  - 1\n+ Received  + 1\n\n  Object {{\n-   "state": "{EMPTY}",\n+   "state": "no items",',
            [EMPTY],
        ),
        (f"- Expected  - 1\n+ Received  + 1\n\n  Cart\n- {EMPTY}\n+ no items", [EMPTY]),
        (f"Expected values to be strictly equal:\n+ actual - expected\n\n+ 'no items'\n- '{EMPTY}'", [EMPTY]),
        (f"AssertionError: expected 'no items' to be '{EMPTY}' // Object.is equality", [EMPTY]),
        (f'Expected substring: not "{EMPTY}"\nReceived string:        "{EMPTY}"', []),
        (f'Expected: "Add an item first"\nReceived: "{EMPTY}"', []),
    ],
)
def test_failures_of_javascript(output, expected):
    test = f"expect(say('other words')).toBe('{EMPTY}');\nexpect(refuse).toThrow(/has no goods/);\n"
    assert unstated({"cart.test.js": test}, output) == expected


@pytest.mark.parametrize(
    ("output", "expected"),
    [
        (f'    cart_test.go:9: Say("other words") = "no items", want "{EMPTY}"\n', [EMPTY]),
        (f"    cart_test.go:9: got no items; want {EMPTY}\n", [EMPTY]),
        (f'    cart_test.go:9: expected "{EMPTY}", got "no items"\n', [EMPTY]),
        (
            f'\tError:      \tNot equal: \n\t            \texpected: "{EMPTY}"\n\t            \tactual  : "no items"',
            [EMPTY],
        ),
        (f'    cart_test.go:9: mismatch (-want +got):\n        - \t"{EMPTY}",\n        + \t"no items",\n', [EMPTY]),
        ('    cart_test.go:9: Count("other words") = 1, want 2\n', []),
    ],
)
def test_failures_of_go(output, expected):
    test = f'cases := []struct{{ in, want string }}{{{{"other words", "{EMPTY}"}}}}\n'
    assert unstated({"cart_test.go": test}, output) == expected
