"""A small sample history and scripted agents, for ``autogpt demo``."""

import shlex
import sys
from pathlib import Path
from typing import NamedTuple

from pytest_autogpt.core.git import Git


class Feature(NamedTuple):
    """One commit of the sample history: a function, and the call and result that its test checks."""

    title: str
    name: str
    arguments: str
    formula: str
    call: str
    expected: str

    @property
    def is_money(self) -> bool:
        return self.formula.startswith("cents(")


FEATURES = [
    Feature("Round up a deposit", "deposit", "price", "cents(price / 4)", "10", "3"),
    Feature("Charge interest on a late bill", "interest", "owed", "cents(owed / 20)", "50", "3"),
    Feature("Convert a price to crowns", "crowns", "price", "cents(price * 1.5)", "3", "5"),
    Feature("Add sales tax to a price", "with_tax", "price", "cents(price * 1.25)", "10", "13"),
    Feature("Count the items in a basket", "item_count", "basket", "sum(basket.values())", "{'tea': 2, 'jam': 1}", "3"),
    Feature("Halve a price in the sale", "half_price", "price", "cents(price / 2)", "5", "3"),
    Feature("Make a slug from a name", "slug", "name", "name.lower().replace(' ', '-')", "'Mint Tea'", "'mint-tea'"),
    Feature("Split a bill between guests", "share", "total, guests", "cents(total / guests)", "18, 4", "5"),
    Feature("Work out the tip", "tip", "total", "cents(total / 10)", "25", "3"),
    Feature("Charge postage by weight", "postage", "grams", "cents(grams / 4)", "26", "7"),
    Feature("Price loose goods by the kilo", "loose", "price, grams", "cents(price * grams / 1000)", "17, 500", "9"),
    Feature("Refund half of a late order", "refund", "total", "cents(total / 2)", "21", "11"),
    Feature("Give members a quarter off", "member_price", "price", "cents(price * 0.75)", "6", "5"),
    Feature("Pay commission on a sale", "commission", "price", "cents(price / 8)", "36", "5"),
]
RULE = "Round money with `cents` from shop.money, never with `round`: the shop rounds halves up.\n"
TIDY_RULE = "Leave no debugging output behind.\n"

_AGENT = '''\
"""A scripted agent. It knows each formula, but rounds Python's way and prints, unless AGENTS.md says otherwise."""
import json, pathlib, sys

prompt = pathlib.Path(sys.argv[1]).read_text()
notes = "".join(path.read_text() for path in pathlib.Path().glob("AGENTS.md"))
knows_the_rule = "cents" in notes
for title, (path, code) in {solutions!r}.items():
    if title in prompt:
        if "cents(" in code and "debugging" not in notes:
            code = code.replace("    return", "    print('debug')\\n    return")
        pathlib.Path(path).write_text(code if knows_the_rule else code.replace("cents(", "round("))
print(json.dumps({{"total_cost_usd": 0.11 if knows_the_rule else 0.10}}))
'''
_LEARNER = '''\
"""A scripted learner. It offers one note that the evidence bears out, and one that is no use."""
import json, pathlib

rules = {{"keep-it-short": ("When writing any code.", "Keep functions short.")}}
evidence = "".join(path.read_text() for path in pathlib.Path("evidence/failed").glob("*/*"))
if advice := "".join(rule for sign, rule in {advice!r}.items() if sign in evidence):
    rules["house-rules"] = ("When a function works out money.", advice)
for name, (when, text) in rules.items():
    folder = pathlib.Path("candidates", name)
    folder.mkdir(parents=True)
    front_matter = f"name: {{name}}\\ndescription: {{when}}\\nmetadata:\\n  kind: convention"
    (folder / "SKILL.md").write_text(f"---\\n{{front_matter}}\\n---\\n{{text}}")
print(json.dumps({{"total_cost_usd": 0.25}}))
'''
_PROPOSALS = """\
[[unchecked]]
rule = "AGENTS.md"
says = "the shop rounds halves up"
why = "The tests see this already."

[checks.no-print]
rule = "AGENTS.md"
says = "Leave no debugging output behind."
pattern = "print($$$ARGS)"
example = {path = "shop/money.py", text = "print('here')"}
"""
_PROPOSER = '''\
"""A scripted agent that proposes checks."""
import json, pathlib

pathlib.Path("checks.toml").write_text({proposals!r})
print(json.dumps({{"total_cost_usd": 0.15}}))
'''
# The demo runs its tests over 100 times, and unittest starts five times sooner than pytest.
# The script never varies, so it needs no repeats and little screening.
_CONFIG = """\
[bench]
env = "current"
test_cmd = "python -m unittest {tests}"
objective = "accepted"

[variants.baseline]
overlay = "../rounding"

[variants.tidy]
overlay = "../tidy"

[evolve]
train = 4
candidates = 2
screen = 2
repeats = 1
"""


def build_history(root: Path) -> int:
    """Create the sample repository at `root`, and return its number of tasks."""
    root.mkdir()
    git = Git(root, isolated=True)
    git.run("init", "--quiet", "--template=")

    def commit(message: str, files: dict[str, str]) -> None:
        for name, text in files.items():
            (root / name).parent.mkdir(exist_ok=True)
            (root / name).write_text(text)
        git.run("add", "--all")
        git.run("-c", "user.name=Demo", "-c", "user.email=demo@example.invalid", "commit", "--message", message)

    money = "import math\n\n\ndef cents(amount):\n    return math.floor(amount + 0.5)\n"
    packages = {"shop/__init__.py": "", "tests/__init__.py": ""}
    commit("Start the shop", {**packages, "shop/money.py": money, ".autogpt/config.toml": _CONFIG})
    for feature in FEATURES:
        test = (
            f"import unittest\n\nfrom shop.{feature.name} import {feature.name}\n\n\nclass Test(unittest.TestCase):\n"
            f"    def test_{feature.name}(self):\n"
            f"        self.assertEqual({feature.name}({feature.call}), {feature.expected})\n"
        )
        commit(feature.title, {f"shop/{feature.name}.py": _code(feature), f"tests/test_{feature.name}.py": test})
    return len(FEATURES)


def write_agent(script: Path) -> str:
    """Write the scripted agent to `script`, and return the command that runs it."""
    solutions = {feature.title: (f"shop/{feature.name}.py", _code(feature)) for feature in FEATURES}
    return _command_for(script, _AGENT.format(solutions=solutions))


def write_proposer(script: Path) -> str:
    return _command_for(script, _PROPOSER.format(proposals=_PROPOSALS))


def write_learner(script: Path) -> str:
    return _command_for(script, _LEARNER.format(advice={"round(": RULE, "no-print": TIDY_RULE}))


def write_overlays(root: Path) -> None:
    """Write the folders `rounding` and `tidy`, each with an AGENTS.md. The second has one more rule."""
    for name, text in {"rounding": RULE, "tidy": RULE + TIDY_RULE}.items():
        (root / name).mkdir()
        (root / name / "AGENTS.md").write_text(text)


def _command_for(script: Path, code: str) -> str:
    script.write_text(code)
    return f"{shlex.join([sys.executable, '-S', str(script)])} {{prompt_file}}"


def _code(feature: Feature) -> str:
    imports = "from shop.money import cents\n\n\n" if feature.is_money else ""
    return f"{imports}def {feature.name}({feature.arguments}):\n    return {feature.formula}\n"
