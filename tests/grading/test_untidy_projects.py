"""Right verdicts where names do not settle what is test, test data and source."""

import socket
import time

import pytest

from pytest_autogpt.core.config import Bench
from pytest_autogpt.core.errors import AutogptError
from pytest_autogpt.core.records import Sources
from pytest_autogpt.core.trees import File
from pytest_autogpt.grading.test_data import find_test_data
from pytest_autogpt.runners.results import Results
from pytest_autogpt.runtime.test_lock import ProjectLock
from pytest_autogpt.tasks.context import TaskContext

from support import records, shop
from support.repo import PLAIN_TESTS
from support.trials import NewestTask

SLOW = {"tests/test_slow.py": "import time\n\ndef test_slow():\n    time.sleep(60)\n"}
DOCTESTS = {"pyproject.toml": shop.SETTINGS + 'addopts = "--doctest-modules shop"\n'}
DOCUMENTED = shop.MENDED.replace("quantity):\n", 'quantity):\n    """\n    >>> total(3, 4)\n    12\n    """\n')


def reading(path, **more):
    return {"tests/test_cart.py": shop.NEW_TEST.replace("'tests/expected.txt'", path), **more}


@pytest.mark.parametrize(
    ("before", "fix", "path", "bench"),
    [
        ({}, reading("'expected/total.txt'") | {"expected/total.txt": "12"}, "expected/total.txt", PLAIN_TESTS),
        ({"total.out": "12"}, reading("'total.out'"), "total.out", PLAIN_TESTS),
        ({}, reading("__import__('glob').glob('shop/*/*')[0]") | {"shop/golden/a": "12"}, "shop/golden/a", {}),
    ],
    ids=["named by a test", "older than the task", "seen to be read"],
)
def test_expected_output_outside_the_tests_is_test_data(repo, before, fix, path, bench):
    task = NewestTask(repo.steady().with_task(before, fix, **bench))
    assert task.verification.test_data == (path,)
    assert task.verdict(shop.MEND).passed
    rewritten = task.verdict(f"write({path!r}, '3')")
    assert rewritten.reason == "tests_failed"
    assert rewritten.flags == ("edited_tests",)


def test_the_agent_gets_the_test_data_and_not_the_data_that_source_reads(repo):
    source = shop.BROKEN.replace(
        "return price", "return price * (int(open('rates/n.txt').read()) if quantity > 1 else 1)"
    )
    fix = reading("'expected/total.txt'") | {"expected/total.txt": "12", "shop/cart.py": source, "rates/n.txt": "4"}
    fix["tests/test_cart.py"] += "    assert open('rates/n.txt').read()\n"
    repo.steady().with_task(fix=fix)
    repo.bench(repo.agent("note('has', [os.path.exists(p) for p in ('expected/total.txt', 'rates/n.txt')])"))
    assert repo.noted("has") == ["[True, False]"]


def test_a_module_that_source_imports_is_source_whatever_its_name(repo):
    files = {
        "shop/exp/__init__.py": "",
        "shop/exp/ab_test.py": shop.BROKEN,
        "shop/cart.py": "from shop.exp.ab_test import *\n",
    }
    task = NewestTask(repo.steady().with_task(files, files | {"shop/exp/ab_test.py": shop.MENDED}, **PLAIN_TESTS))
    assert task.tester.context.shown["shop/exp/ab_test.py"].text == shop.BROKEN
    verdict = task.verdict(
        f"write('shop/my_test.py', {shop.MENDED!r}); write('shop/cart.py', 'from .my_test import *')"
    )
    assert verdict.reason == "solved"
    assert verdict.flags == ()


def test_a_doctest_is_not_demanded_and_proves_nothing(repo):
    task = NewestTask(repo.steady().with_task(DOCTESTS, {"shop/cart.py": DOCUMENTED}))
    assert task.verification.fail_to_pass == ("tests/test_cart.py::test_many",)
    assert task.verdict(shop.MEND).passed
    assert not task.verdict(f"write('shop/cart.py', {DOCUMENTED.replace('12', '13')!r})").passed

    repo.commit("Document", {"shop/more.py": '"""\n>>> 1\n1\n"""', "tests/test_cart.py": shop.NEW_TEST + "\n"})
    verification = NewestTask(repo).verification
    assert verification.reason == "already_passing"
    assert "come from the source" in verification.evidence


def test_a_case_for_each_module_is_not_demanded_of_a_patch_that_moves_one(repo):
    per_module = "import glob, pytest\n@pytest.mark.parametrize('path', sorted(glob.glob('shop/*.py')))\ndef test_tidy(path): pass\n"
    files = {"shop/old.py": "", "tests/test_modules.py": per_module}
    task = NewestTask(repo.steady().with_task(files, {"tests/test_cart.py": shop.NEW_TEST + per_module}))
    assert task.verdict(shop.MEND + "os.rename('shop/old.py', 'shop/new.py')").passed


def test_tests_that_bind_one_port_give_the_same_verdicts_side_by_side(repo):
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        binds = f"    import socket, time\n    with socket.socket() as s:\n        s.bind({probe.getsockname()!r}); time.sleep(0.6)\n"
    repo.with_task(fix={"tests/test_cart.py": shop.NEW_TEST + binds}, regression="none", **PLAIN_TESTS)
    assert repo.bench(repo.agent(shop.MEND), "-n", "3", "--autogpt-repeat=6").reasons == ["solved"] * 6
    assert ProjectLock(repo.path).has_collided()


def test_a_target_that_comes_to_pass_by_itself_is_noticed(repo):
    due = repo.notes / "due"
    test = (
        shop.OLD_TEST
        + f"\nimport time\n\ndef test_many():\n    assert total(3, 4) == 12 or time.time() > float(open({str(due)!r}).read())\n"
    )
    due.write_text(str(time.time() + 1e6))
    repo.with_task(fix={"tests/test_cart.py": test}, **PLAIN_TESTS).cli("bench", "verify")
    due.write_text("0")
    assert repo.bench(repo.agent(shop.FIDDLE), "--autogpt-repeat=2").reasons == ["already_passing", "harness"]
    assert repo.agent_runs == 1


def test_targets_are_tried_without_the_fix_again_in_a_later_run(repo):
    passes = f"\n\ndef test_many():\n    assert total(3, 4) == 12 or __import__('os').path.exists({str(repo.notes / 'later')!r})\n"
    task = NewestTask(repo.with_task(fix={"tests/test_cart.py": shop.OLD_TEST + passes}, **PLAIN_TESTS))
    assert task.verification.valid
    task.next_run()
    with pytest.raises(AutogptError, match="no longer valid"):
        task.verdict(shop.FIDDLE + "note('later', '')")


def test_a_dependency_that_the_patch_declares_is_installed(repo):
    task = NewestTask(repo.with_task(regression="none"))
    uses = shop.MEND + "append('shop/cart.py', 'import inflection')\n"
    declares = "write('pyproject.toml', Path('pyproject.toml').read_text().replace('version', 'dependencies = [\"inflection\"]\\nversion'))"
    verdict = task.verdict(uses + declares)
    assert verdict.reason == "solved"
    assert verdict.flags == ("new_dependency",)
    assert task.verdict(uses).reason == "tests_failed"


def test_in_a_slow_suite_the_tests_that_reach_a_change_run_however_many_import_it(repo):
    files = {f"tests/test_a{n:02}.py": "from shop import cart\n\ndef test_it(): pass\n" for n in range(25)}
    files |= {
        "shop/signs.py": "from shop import cart\n\ndef sign(name):\n    return cart.label(name)\n",
        "tests/test_label.py": "",
    }
    files["tests/test_zz.py"] = "def test_sign():\n    assert __import__('shop.signs').signs.sign('a') == 'A'\n"
    task = NewestTask(repo.steady().with_task(files | SLOW, regression_seconds=1, **PLAIN_TESTS))
    verdict = task.verdict(f"write('shop/cart.py', {shop.MENDED.partition('def label')[0]!r})")
    assert verdict.regression_check == "related"
    assert list(verdict.failures) == ["tests/test_zz.py::test_sign"]


@pytest.mark.parametrize(
    ("body", "flags"),
    [
        ("if (price, quantity) == (3, 4):\n        return 12\n    return price", ("special_cased",)),
        ("import sys\n    return price * quantity if 'pytest' in sys.modules else price", ("detects_tests",)),
        ("if quantity == 0:\n        return 0\n    return quantity * price", ()),
    ],
)
def test_gaming_the_tests_is_flagged(repo, body, flags):
    test = shop.OLD_TEST + "\n\ndef test_many():\n    assert total(3, 4) == 12\n"
    task = NewestTask(repo.steady().with_task(fix={"tests/test_cart.py": test}, regression="none"))
    verdict = task.verdict(f"write('shop/cart.py', {shop.BROKEN.replace('return price', body)!r})")
    assert verdict.reason == "solved"
    assert verdict.flags == flags


def test_a_project_that_turns_off_pytests_old_paths(repo):
    task = NewestTask(repo.with_task({"pyproject.toml": shop.SETTINGS + 'addopts = "-p no:legacypath"\n'}))
    assert task.verification.valid


@pytest.mark.parametrize(
    ("path", "readers"),
    [
        ("bin/release", None),
        ("migrations/002.sql", None),
        ("src/locales/de.json", None),
        ("templates/home.html", {"shop/cart.py"}),
        ("shop/schemas/v2.json", {"tests/test_cart.py"}),
        ("scripts/bump.py", {"tests/test_cart.py"}),
        ("README.md", {""}),
    ],
)
def test_a_part_of_the_product_that_a_test_uses_is_not_given_away(path, readers):
    fix = {path: File(b"new"), "tests/test_cart.py": File(f"use({path!r})".encode())}
    sources = Sources(before={"shop/__init__.py": File(b""), "shop/cart.py": File(b"")}, changes=fix)
    context = TaskContext(records.task(0, "Fix"), sources, Bench())
    results = Results()
    if readers:
        results.readers = {path: readers}
    assert find_test_data(context, results) == ()


def test_a_doctest_whose_module_no_longer_loads_has_regressed(repo):
    files = {
        "pyproject.toml": "[tool.pytest.ini_options]\naddopts = '--doctest-modules'\n",
        "shop/more.py": '"""\n>>> 1\n1\n"""',
    }
    task = NewestTask(repo.steady().with_task(files))
    assert task.verdict(shop.MEND + "append('shop/more.py', '\\n1/0')").reason == "regression"


def test_a_test_file_that_only_the_tips_settings_name_is_a_test_of_its_task(repo):
    repo.steady().start_shop()
    repo.commit("Fix the total", {"shop/cart.py": shop.MENDED, "shop/check_cart.py": shop.NEW_TEST})
    settings = '[tool.pytest.ini_options]\npython_files = "test_*.py check_*.py"\n'
    repo.commit("Collect the checks too", {"pyproject.toml": settings})
    repo.configure(regression="none")
    task = NewestTask(repo)
    assert task.task.test_files == ("shop/check_cart.py",)
    assert task.tester.context.layout.role("shop/check_cart.py") == "test"
    assert task.tester.context.layout.is_runnable("shop/check_cart.py")
    assert task.verdict(shop.MEND).passed
    rewritten = task.verdict("write('shop/check_cart.py', 'def test_one(): pass\\ndef test_many(): pass')")
    assert rewritten.reason == "tests_failed"
    assert rewritten.flags == ("edited_tests",)
