"""Mistakes: how a failed patch is told apart, how they are counted, and what is advised."""

import pytest

from pytest_autogpt.analysis.checks import CheckScope
from pytest_autogpt.core.checks import Check
from pytest_autogpt.grading.mistakes import untested
from pytest_autogpt.reports.mistakes import describe_mistakes, find_mistakes

from support import shop
from support.outcomes import CHECK, variant

BREAKS_OLD_TEST = "def total(price, quantity):\n    return 12\n\n\ndef label(name):\n    return name.title()\n"
AGENTS = {
    "solves": (shop.MEND, [], ""),
    "elsewhere": (
        "write('shop/other.py', 'X = 1')",
        ["wrong_file"],
        "shop/other.py, and the real fix changes shop/cart.py",
    ),
    "half": (shop.FIDDLE, ["incomplete"], "tests/test_cart.py::test_many"),
    "syntax": ("append('shop/cart.py', 'def (')", ["does_not_load"], "shop/cart.py has a syntax error"),
    "import": ("append('shop/cart.py', 'import not_there')", ["does_not_load"], "No module named 'not_there'"),
    "own-file": (f"write('shop/cart.py', {BREAKS_OLD_TEST!r})", ["regression"], "test_one"),
    "other-file": (f"write('shop/cart.py', {shop.MENDED.replace('title', 'upper')!r})", ["regression"], "test_label"),
    "nothing": ("print('Which total?')", ["gave_up"], "Which total?"),
}


def mistakes_of(repo):
    return repo.json("bench", "report")["variants"][0]["mistakes"]


@pytest.mark.parametrize(("code", "kinds", "detail"), AGENTS.values(), ids=AGENTS)
def test_kind_of_a_failure(repo, code, kinds, detail):
    repo.with_task().bench(repo.agent(code))
    mistakes = mistakes_of(repo)
    assert [mistake["kind"] for mistake in mistakes] == kinds
    assert all(detail in mistake["example"] for mistake in mistakes)


def test_patch_that_lacks_a_name_which_the_task_asks_for_is_incomplete_and_does_load(repo):
    test = "from shop.cart import grand_total\n\n\ndef test_it():\n    assert grand_total() == 1\n"
    fix = {"shop/cart.py": shop.MENDED + "\n\ndef grand_total():\n    return 1\n", "tests/test_cart.py": test}
    repo.with_task(fix=fix).bench(repo.agent(shop.FIDDLE))
    assert [mistake["kind"] for mistake in mistakes_of(repo)] == ["incomplete"]


def test_run_names_its_mistakes_and_a_timeout_is_nothing_else(repo):
    repo.with_flags(1, timeout=1)
    run = repo.bench(repo.agent(shop.FIDDLE + "time.sleep(60)"))
    assert "1 trial, timeout: It ran out of time." in run.output
    assert [mistake["kind"] for mistake in mistakes_of(repo)] == ["timeout"]


@pytest.mark.parametrize(
    "command",
    [
        *("pytest -q", "cd x && python -m pytest tests/a.py", ".venv/bin/pytest", "uv run pytest", "npm run test:unit"),
        *(
            "go test ./...",
            "python tests/test_a.py",
            "./scripts/test.sh",
            "python manage.py test",
            "bin/ci all a.py",
            "bazel test //...",
            "node --test",
            "X=1 timeout 9 npx vitest run",
        ),
    ],
)
def test_commands_that_run_tests(command):
    assert untested(["ls", command], "bin/ci all {tests}") == {}


def test_reading_tests_is_not_running_them():
    commands = ["cat tests/test_cart.py", "grep -r total tests", "ls .pytest_cache", "cat tox.ini pytest.ini"]
    commands += ['grep -rn "import pytest" .', "pip install pytest", "npm run typecheck", "test -f x && ls test"]
    assert untested(commands, "python -m pytest {tests}") == {"untested": "It ran 8 commands, and no test."}


def found(marks, files, check=CHECK):
    outcomes = variant("v", marks)
    scope = CheckScope({"c": CHECK}, [outcomes], outcomes.scored)
    return find_mistakes(outcomes, scope, {"c": check}, files)


def test_most_frequent_comes_first_and_errors_are_no_mistakes():
    assert [(mistake.kind, mistake.trials) for mistake in found("+cc000!!!!", {})] == [("gave_up", 3), ("check:c", 2)]


@pytest.mark.parametrize(
    ("check", "rule"),
    [
        (Check(run="pre-commit run ruff-format --all-files"), "Format with `ruff format`."),
        (Check(run="python -m mypy src"), "Code must pass mypy."),
        (Check(changed=("CHANGES.rst",)), "Add a changelog entry."),
        (Check(untouched=("vendor/**",)), "Leave vendor/ alone."),
        (Check(forbid=r"\bprint\("), "Log, and never print."),
        (Check(pattern="eval($X)"), "No eval."),
        (Check(own_tests=True), "Always add tests."),
        (Check(forbid="x", says="Keep it plain."), "Keep it plain."),
    ],
)
def test_advice_is_a_rule_to_try_and_then_a_hook(check, rule):
    [without] = found("c", {"AGENTS.md": "# mypy and print\n\nBe brief, with a small footprint."}, check)
    assert without.has_rule is False
    assert "compare --overlay" in list(describe_mistakes("v", [without]))[-1]
    for text in (rule, without.rule):
        [told] = found("c", {"AGENTS.md": f"# Rules\n\n- {text}\n"}, check)
        assert told.has_rule is True
        assert told.advice == f"AGENTS.md says “{text}” That is ignored, so consider a hook."


def test_nothing_is_claimed_of_files_that_are_not_on_record():
    [mistake] = found("0", None)
    assert mistake.has_rule is None
    assert "not on record" in mistake.advice
