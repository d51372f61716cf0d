"""What each kind of check blames a patch for, and what it does not."""

import pytest

from pytest_autogpt.core.errors import AutogptError

from support import runs, shop
from support.repo import PLAIN_TESTS

NO_PRINT = {"no-print": {"forbid": r"print\("}}
PRINT = "append('shop/cart.py', 'print(1)\\n')\n"


def test_forbidden_line_is_named_and_the_tests_still_decide(cart):
    trial = cart.start(NO_PRINT).trial(PRINT)
    assert trial.passed
    assert trial.accepted is False
    assert trial.checks_failed == ("no-print",)
    assert trial.checks["no-print"].findings == ("shop/cart.py:7: print(1)",)


@pytest.mark.parametrize(
    ("code", "state"),
    [
        ("write('shop/old.py', 'import os\\nif os:\\n    print(0)\\n')", "passed"),
        ("os.rename('shop/old.py', 'shop/new.py')", "passed"),
        ("write('notes.md', 'print(1)\\n')", "passed"),
        ("write('shop/data.py', b'\\0print(1)\\n')", "passed"),
        ("write('shop/new.py', 'print(0)\\n')", "failed"),
        ("write('shop/old.py', 'print(2)\\r\\n')", "failed"),
    ],
    ids=["indented", "moved", "other path", "binary", "copied", "edited"],
)
def test_forbid_counts_only_new_lines(cart, code, state):
    cart.start({"c": {"forbid": r"print\(.\)$", "paths": "*.py"}}, before={"shop/old.py": "print(0)\n"})
    assert cart.result(code).state == state


def test_forbid_sees_white_space_added_to_an_old_line(cart):
    cart.start({"c": {"forbid": " $"}}, before={"shop/old.py": "x = 1\n"})
    assert cart.result("write('shop/old.py', 'x = 1 \\n')").state == "failed"


def test_real_fix_decides_whether_a_check_counts(cart):
    checks = {**NO_PRINT, "news": {"changed": ["news/"]}, "docs": {"changed": ["docs/"]}}
    cart.start(checks, before={"news/0.md": "Old\n"}, fix={"news/1.md": "Fixed\n", "shop/log.py": "print(2)\n"})
    trial = cart.trial(PRINT + "os.remove('news/0.md')")
    assert {name: result.state for name, result in trial.checks.items()} == {
        "no-print": "excused",
        "news": "failed",
        "docs": "excused",
    }
    assert cart.trial(PRINT + "write('news/mine.md', 'x')").accepted
    assert runs.bench(cart.repo, "oracle", "oracle").trials[0].accepted


def test_changed_or_new_check_runs_no_agent_and_reaches_the_other_variants(cart):
    cart.start({})
    assert cart.trial(PRINT, variant="a").accepted is None
    cart.run(PRINT + "# b", variant="b")
    cart.configure(NO_PRINT, objective="accepted", margin=0.2)
    assert "bench regrade" in runs.report(cart.repo).warnings[-1]
    cart.run(PRINT + "# b", variant="b")
    assert [row.accepted_rate for row in runs.report(cart.repo).variants] == [0, 0]

    cart.configure({"no-print": {"forbid": "eval"}})
    assert [row.accepted_rate for row in runs.report(cart.repo).variants] == [None, None]
    assert cart.trial(PRINT + "# b", variant="b").accepted
    cart.configure({})
    assert cart.trial(PRINT + "# b", variant="b").checks == {}
    assert cart.repo.agent_runs == 2


def test_pattern_that_never_ends_blames_nobody(cart, monkeypatch):
    monkeypatch.setattr("pytest_autogpt.checks.patterns.PATTERN_TIMEOUT_S", 0.05)
    result = cart.start({"c": {"forbid": r"^(a|aa)+\1$"}}).result("write('a.txt', 'a' * 90 + 'b')")
    assert result.state == "broken"
    assert "pattern took" in result.detail


def test_function_of_a_hook_is_calibrated_too(cart):
    cart.start({})
    checks = {
        "small": lambda change: [f"{path} is new" for path in change.after.keys() - change.before.keys()],
        "never": lambda change: [change.task.title],
        "faulty": lambda change: 1 / 0,
    }
    results = cart.trial("write('stray.txt', 'x')", checks=checks).checks
    assert results["small"].findings == ("stray.txt is new",)
    assert results["never"].state == "excused"
    assert results["faulty"].state == "broken"
    assert "ZeroDivisionError" in results["faulty"].detail


@pytest.mark.usefixtures("_unsupervised")
def test_own_tests_must_fail_before_the_patch_and_pass_with_it(repo):
    repo.steady().start_shop()
    repo.fix_shop()
    repo.configure(tables={"checks": {"c": {"own_tests": True}}}, **PLAIN_TESTS, hide_tests=True, regression="none")

    def result_of(agent):
        return runs.bench(repo, agent).trials[0].checks["c"]

    def result_with_test(assertion):
        test = f"from shop.cart import total\ndef test_mine(): assert {assertion}\n"
        return result_of(repo.agent(shop.MEND + f"write('tests/test_mine.py', {test!r})"))

    assert result_with_test("total(2, 2) == 4").state == "passed"
    assert result_of("oracle").state == "passed"
    assert "no test file" in result_of(repo.agent(shop.MEND)).findings[0]
    assert "no test here fails before" in result_with_test("total(2, 1) == 2").findings[0]
    assert "fails with the patch" in result_with_test("total(2, 2) == 5").findings[0]


def test_own_tests_cannot_count_where_the_tests_are_given(cart):
    result = cart.start({"c": {"own_tests": True}}).result("append('shop/cart.py', '# mine')")
    assert result.state == "excused"
    assert "hide_tests" in result.detail


def test_untouched_fails_on_any_change_to_its_files(cart):
    cart.start({"c": {"untouched": ["schema/"]}}, before={"schema/a.json": "{}"})
    assert cart.result().state == "passed"
    assert cart.result("os.remove('schema/a.json')").findings == (
        "schema/a.json: the patch must leave this file alone",
    )


def test_when_makes_a_check_apply_though_it_did_not_to_the_real_fix(cart):
    cart.start({"c": {"when": ["shop/models.py"], "changed": ["migrations/"]}}, before={"shop/models.py": ""})
    edit = "write('shop/models.py', 'x = 1')\n"
    assert cart.result().state == "idle"
    assert cart.result(edit).state == "failed"
    assert cart.result(edit + "write('migrations/1.sql', '\\n')").state == "failed"
    assert cart.result(edit + "write('migrations/1.sql', 'x')").state == "passed"


def test_check_with_nothing_to_look_at_is_neither_passed_nor_failed(cart):
    assert cart.start({"c": {"forbid": "x", "paths": ["*.md"]}}, before={"a.md": ""}).trial().accepted
    assert runs.report(cart.repo).variants[0].checks["c"].tasks == 0


def test_changed_tests_points_to_own_tests(cart):
    assert "use own_tests" in cart.start({"c": {"changed": ["tests/"]}}).result().detail


@pytest.mark.parametrize("pattern", ["eval($A)", {"kind": "call", "has": {"field": "function", "regex": "^eval$"}}])
def test_pattern_finds_only_new_code(cart, pattern):
    cart.start({"c": {"pattern": pattern}}, before={"shop/old.py": "eval(a)\n"})
    assert cart.result("write('shop/old.py', '# eval(b)\\nif 1:\\n    eval(a)\\n')").state == "passed"
    assert cart.result("append('shop/old.py', 'eval(\\n b)')").findings == ("shop/old.py:2: eval(",)


@pytest.mark.parametrize("globs", [["./shop/"], ["*.{py,pyi}"], ["shop/", "shpo/"], ["*.py", "!*.py"]])
@pytest.mark.parametrize("key", ["paths", "when"])
def test_glob_that_matches_no_file_is_refused_before_any_agent_runs(cart, key, globs):
    with pytest.raises(AutogptError, match="matches no file of the project"):
        cart.start({"c": {"forbid": "x", key: globs}}).run()
    assert cart.repo.agent_runs == 0


def test_list_of_endings_may_have_some_that_are_not_in_use(cart):
    assert cart.start({"c": {"forbid": "TODO", "paths": ["*.py", "*.pyi"]}}).result().state == "passed"
