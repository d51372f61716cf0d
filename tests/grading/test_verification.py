import pytest

from support import shop
from support.repo import PLAIN_TESTS
from support.trials import NewestTask


def verified(repo, *files, **bench):
    return NewestTask(repo.with_task(*files, **bench)).verification


def test_targets_are_the_tests_that_the_fix_turns_green(repo):
    verification = verified(repo)
    assert verification.fail_to_pass == ("tests/test_cart.py::test_many",)
    assert verification.pass_to_pass == ("tests/test_cart.py::test_one",)


@pytest.mark.parametrize(
    ("test", "reason", "evidence"),
    [
        (shop.OLD_TEST + "\n", "already_passing", "also pass without it"),
        (shop.NEW_TEST + "    assert total(1, 1) == 7\n", "fix_fails", "assert 1 == 7"),
        ("import absent_library\n" + shop.NEW_TEST, "environment", "No module named 'absent_library'"),
        (shop.NEW_TEST.replace("many()", "many(mocker)"), "environment", "fixture 'mocker' not found"),
        ("import pytest\npytest.importorskip('absent_library')\n", "environment", "every test is skipped"),
    ],
)
def test_invalid_task_has_a_reason_and_a_decisive_line(repo, test, reason, evidence):
    verification = verified(repo.steady(), {}, {"tests/test_cart.py": test})
    assert verification.reason == reason
    assert evidence in verification.evidence


@pytest.mark.parametrize("failing_run", [1, 2, 3])
def test_test_that_fails_once_whatever_the_code_is_no_target(repo, failing_run):
    counter = str(repo.notes / "count")
    test = f"def test_x():\n    with open({counter!r}, 'a') as file:\n        file.write('x')\n        assert file.tell() != {failing_run}\n"
    verification = verified(repo, {}, {"tests/test_cart.py": test}, **PLAIN_TESTS)
    assert verification.reason == "flaky"
    assert verification.fail_to_pass == ()


def test_failing_setup_is_an_environment_problem(repo):
    verification = verified(repo, setup_cmd="echo 'Error: no database' >&2; exit 2")
    assert verification.reason == "environment"
    assert verification.evidence == "setup_cmd failed: Error: no database"


def test_fix_for_a_hang_is_a_valid_task(repo):
    hangs = shop.BROKEN.replace("return price", "while quantity > 1: pass\n    return price")
    assert verified(repo, {"shop/cart.py": hangs}, test_timeout=4).fail_to_pass == ("tests/test_cart.py::test_many",)


@pytest.mark.parametrize(("uses_it", "reason"), [("", None), ("import vendored.lib\n", "environment")])
def test_submodule_either_works_or_is_named(repo, uses_it, reason):
    repo.git("update-index", "--add", "--cacheinfo", f"160000,{'a' * 40},vendored")
    task = NewestTask(repo.steady().with_task({}, {"tests/test_cart.py": uses_it + shop.NEW_TEST}))
    assert task.verification.reason == reason
    if reason:
        assert "git submodule update --init" in task.verification.advice
    else:
        assert task.verdict("oracle").passed


@pytest.mark.parametrize(
    ("body", "flags"), [("Use `return price * quantity`.", {"prompt_quotes_fix"}), ("Multiply.", set())]
)
def test_prompt_that_quotes_the_fix_is_flagged(repo, body, flags):
    repo.steady().start_shop()
    repo.fix_shop(message=f"Fix totals\n\n{body}")
    repo.configure(prompts="message")
    assert set(NewestTask(repo).verification.flags) == {"thin_prompt", *flags}


def test_command_that_hides_our_reporter_is_told_so(repo):
    repo.with_task(test_cmd="PYTEST_ADDOPTS= python -m pytest -q {tests}")
    verification = NewestTask(repo).verification
    assert verification.evidence.startswith("no results came")
    assert "{junit}" in verification.advice
