"""A failure counts only if the real fix has passed, and a pass only if the empty patch has failed, in the same run."""

import re

import pytest

from pytest_autogpt.core.errors import AutogptError

from support import shop
from support.repo import PLAIN_TESTS
from support.trials import NewestTask

OTHER_TESTS = """\
import pytest, shop.cart

@pytest.mark.skip
def test_elsewhere(): pass

if hasattr(shop.cart, "EXTRA"):
    def test_extra(): pass
"""


def runs_taken(task, code):
    """Return the headings of the test runs that a verdict takes."""
    assert task.verification.valid
    task.tester.take_log()
    task.verdict(code)
    log = task.tester.take_log().decode()
    return re.findall(r"^##### (.*)\n\$", log, re.MULTILINE)


def test_one_control_serves_every_failure_of_a_run(repo):
    task = NewestTask(repo.with_task(**PLAIN_TESTS))
    control = "the task's tests with the real fix, as a control"
    assert control in runs_taken(task, shop.FIDDLE)
    assert control not in runs_taken(task, shop.FIDDLE * 2)
    task.next_run()
    assert control in runs_taken(task, shop.FIDDLE)


def test_a_later_run_tries_the_empty_patch_again_before_it_passes_one(repo):
    task = NewestTask(repo.with_task(regression="none", **PLAIN_TESTS))
    control = "an empty patch, as a control"
    assert control not in runs_taken(task, shop.MEND)
    task.next_run()
    assert control in runs_taken(task, shop.MEND)
    assert control not in runs_taken(task, shop.MEND)


def test_verification_serves_as_the_control_of_the_run_that_made_it(repo, workers):
    repo.with_task(regression="none", **PLAIN_TESTS)
    repo.bench(repo.agent(shop.MEND), "--autogpt-repeat=2", *workers)
    logs = [log.read_text() for log in repo.path.rglob("tests.txt")]
    assert len(logs) == 2
    for log in logs:
        assert "This run has made this control already." in log


def test_with_services_each_verdict_has_a_control_of_its_own(repo):
    task = NewestTask(repo.with_task(regression="none", services_cmd="true", **PLAIN_TESTS))
    for _ in range(2):
        assert "an empty patch, as a control" in runs_taken(task, shop.MEND)


@pytest.mark.parametrize(
    "body",
    [
        "ok = total(3, 4) == 12 and not os.path.exists(DOWN)\n    assert ok",
        "subprocess.run(['sh', '-c', f'grep -q quantity$ shop/cart.py && test ! -e {DOWN}'], check=True)",
    ],
    ids=["bare error", "another process"],
)
def test_outage_that_fails_a_target_just_as_the_empty_patch_does_is_not_scored(repo, body):
    test = f"\nimport os, subprocess\nDOWN = {str(repo.notes / 'down')!r}\ndef test_many():\n    {body}\n"
    task = NewestTask(repo.with_task(fix={"tests/test_cart.py": shop.OLD_TEST + test}))
    with pytest.raises(AutogptError, match="real fix now fails too"):
        task.verdict(shop.MEND + "note('down', '')")


def test_test_that_a_patch_makes_vanish_is_a_regression(repo):
    extra = "EXTRA = 1\n"
    before = {"tests/test_others.py": OTHER_TESTS, "shop/cart.py": shop.BROKEN + extra}
    task = NewestTask(repo.with_task(before, {"shop/cart.py": shop.MENDED + extra}))
    assert task.verdict(shop.MEND + "append('shop/cart.py', 'EXTRA = 2')").passed
    assert list(task.verdict(shop.MEND).failures) == ["tests/test_others.py::test_extra"]


def test_test_that_needs_an_earlier_one_is_a_regression_too(repo):
    tests = "from shop.cart import label\nseen = {}\ndef test_a(): seen[label('tea')] = 1\ndef test_b(): seen['Tea']\n"
    task = NewestTask(repo.with_task({"tests/test_label.py": tests}))
    assert task.verdict(shop.MEND + "append('shop/cart.py', 'def label(name): return name')").reason == "regression"


def test_tests_that_lack_a_service_are_run_once_and_the_advice_names_the_key(repo):
    test = "def test_stock():\n    raise OSError('connection to server failed: Connection refused')\n"
    task = NewestTask(repo.with_task(fix={"tests/test_cart.py": test}, env="auto"))
    assert task.verification.reason == "fix_fails"
    assert "services_cmd" in task.verification.advice
    assert task.tester.take_log().count(b"##### ") == 1
