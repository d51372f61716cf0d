import pytest

from pytest_autogpt.core.errors import AutogptError
from pytest_autogpt.core.records import Environment
from pytest_autogpt.grading.test_runs import RunSpec
from pytest_autogpt.runtime.logs import LOG_LIMIT

from support import runs, shop
from support.repo import PLAIN_TESTS, QUICK_PYTEST
from support.trials import NewestTask

BREAK_LABEL = shop.MEND + "append('shop/cart.py', 'def label(name): return name')"
SLOW = {"tests/test_slow.py": "import time\n\ndef test_slow():\n    time.sleep(60)\n"}


@pytest.mark.parametrize(
    ("files", "bench", "check"),
    [
        ({}, {}, "suite"),
        (SLOW | {"pyproject.toml": "[tool.pytest-watcher]"}, {"regression_seconds": 2}, "related"),
        ({}, {"regression": "all", "regression_seconds": 0.01}, "suite"),
    ],
)
def test_regression_is_found_and_the_kind_of_check_is_said(repo, files, bench, check):
    task = NewestTask(repo.steady().with_task(files, **bench))
    verdict = task.verdict(BREAK_LABEL)
    assert verdict.reason == "regression"
    assert verdict.regression_check == check
    assert list(verdict.failures) == ["tests/test_label.py::test_label"]
    assert task.verdict(shop.MEND).passed


@pytest.mark.parametrize(
    ("reader", "scope"),
    [("'rates/vat.json'", "related"), ("'rates/' + 'tav'[::-1] + '.json'", "suite")],
    ids=["named", "found without its name"],
)
def test_deleted_data_file_is_a_regression_however_slow_the_suite(repo, reader, scope):
    files = {f"tests/test_a{number}.py": "import shop.cart\ndef test_a(): pass\n" for number in range(25)}
    files["rates/vat.json"] = "20"
    files["billing/tax.py"] = f"def rate():\n    return open({reader}).read()\n"
    files["tests/test_z.py"] = "from billing.tax import rate\ndef test_rate():\n    assert rate() == '20'\n"
    task = NewestTask(repo.with_task(files, regression_seconds=0.001, **PLAIN_TESTS))
    verdict = task.verdict(shop.MEND + "os.remove('rates/vat.json')")
    assert verdict.reason == "regression"
    assert verdict.regression_check == scope


def test_equally_near_tests_are_all_run_whatever_their_names(repo):
    files = {f"tests/test_a{number}.py": "import shop.cart\ndef test_a(): pass\n" for number in range(25)}
    files["tests/test_z.py"] = "import shop.cart\ndef test_z():\n    assert len(vars(shop.cart)) < 15\n"
    task = NewestTask(repo.with_task(files, regression_seconds=0.001, **PLAIN_TESTS))
    verdict = task.verdict(shop.MEND + "append('shop/cart.py', 'a = b = c = d = e = f = g = h = 1')")
    assert verdict.reason == "regression"
    assert verdict.regression_check == "related"


def test_suite_is_timed_once_for_a_project(repo):
    slow = f"import time\n\ndef test_slow():\n    print(1, file=open({str(repo.notes / 'slow')!r}, 'a'), flush=True)\n    time.sleep(60)\n"
    repo.with_task({"tests/test_slow.py": slow}, regression_seconds=3, **PLAIN_TESTS)
    for variant in ("one", "another"):
        [trial] = runs.bench(repo, repo.agent(shop.MEND + shop.FIDDLE), variant).trials
        assert trial.verdict.regression_check == "related"
    assert len(repo.noted("slow")) == 1


def test_not_looked_for_when_switched_off_or_already_failed(repo):
    assert NewestTask(repo.with_task()).verdict(shop.FIDDLE).regression_check == "none"
    repo.configure(regression="none")
    assert NewestTask(repo).verdict(BREAK_LABEL).passed


@pytest.mark.parametrize("code", ["del label", "def label(name): __import__('pytest').skip()"])
def test_test_that_vanishes_or_skips_has_regressed(repo, code):
    assert NewestTask(repo.with_task()).verdict(shop.MEND + f"append('shop/cart.py', {code!r})").reason == "regression"


def test_only_tests_that_pass_both_before_and_with_the_fix_count(repo):
    files = {
        "tests/test_old.py": "from shop.cart import total\n\ndef test_old():\n    assert total(1, 2) == 1\n",
        "tests/test_bonus.py": "def test_bonus():\n    from shop.cart import BONUS\n",
    }
    repo.with_task(files, {"shop/cart.py": shop.MENDED + "BONUS = 1\n"}, **PLAIN_TESTS)
    assert NewestTask(repo).verdict(shop.MEND).passed


@pytest.mark.parametrize("file", ["tests/test_label.py", "tests/test_cart.py"])
def test_test_that_fails_once_by_chance_does_not_count(repo, file):
    fuse = str(repo.notes / "fuse")
    once = f"\n\ndef test_once():\n    import os, shop.cart as c\n    if hasattr(c, 'MINE') and not os.path.exists({fuse!r}):\n"
    once += f"        open({fuse!r}, 'w').close()\n        assert False\n"
    before = {file: shop.FILES[file] + once}
    fix = {}
    if file in shop.FIX:
        fix[file] = shop.FIX[file] + once
    repo.with_task(before, fix, **PLAIN_TESTS)
    assert NewestTask(repo).verdict(shop.MEND + "append('shop/cart.py', 'MINE = 1')").passed
    assert (repo.notes / "fuse").exists()


def test_failure_that_the_real_fix_shares_is_not_scored(repo):
    service = f"    assert not __import__('os').path.exists({str(repo.notes / 'down')!r})\n"
    task = NewestTask(repo.with_task(fix={"tests/test_cart.py": shop.NEW_TEST + service}, **PLAIN_TESTS))
    attempt = task.attempt(repo.agent(shop.MEND + "note('down', '')"))
    with pytest.raises(AutogptError, match="real fix now fails too"):
        task.grade(attempt)
    (repo.notes / "down").unlink()
    assert task.grade(attempt).passed


def test_patch_that_floods_the_tests_output_fails_within_the_caps(repo):
    task = NewestTask(repo.with_task(test_cmd=QUICK_PYTEST + " -s"))
    flood = "def total(price, n):\n    for _ in range(300): print('x' * 100_000)\n    return price\n"
    assert task.verdict(f"append('shop/cart.py', {flood!r})").reason == "tests_failed"
    assert len(task.tester.take_log()) <= LOG_LIMIT


CATCHES_THE_INTERRUPT = """\
import time, unittest

class Slow(unittest.TestCase):
    def test_slow(self):
        try:
            time.sleep(60)
        except KeyboardInterrupt:
            self.fail("Aborted!")
"""


@pytest.mark.parametrize("command", [QUICK_PYTEST, "python -m unittest {tests}"])
def test_a_test_that_catches_the_time_limits_interrupt_has_not_failed(repo, command):
    task = NewestTask(repo.with_task({"tests/test_slow.py": CATCHES_THE_INTERRUPT}, test_cmd=command))
    spec = RunSpec(environment=Environment(), files=("tests/test_slow.py",), timeout=3)
    results = task.tester.run("the suite", task.tester.context.fixed, spec)
    assert results.timed_out
    assert not results.failed
