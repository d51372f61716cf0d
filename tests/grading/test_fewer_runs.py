"""The test runs and the work that grading leaves out, and the cases in which it must not."""

import re
import secrets

import pytest

from pytest_autogpt.core.errors import AutogptError
from pytest_autogpt.runtime import context
from pytest_autogpt.runtime.python.bytecode import bytecode_root
from pytest_autogpt.tasks import listing
from pytest_autogpt.tasks.known_failures import fails_as_without_the_fix

from support import runs, shop
from support.trials import NewestTask

OTHERS = """\
import pytest, shop.cart

@pytest.mark.skip
def test_elsewhere(): pass

if hasattr(shop.cart, "EXTRA"):
    def test_extra(): pass
"""


def graded(task, code):
    """Return the verdict's reason, and the headings of the runs that it took."""
    assert task.verification.valid
    task.tester.take_log()
    return task.verdict(code).reason, re.findall(r"^##### (.*)", task.tester.take_log().decode(), re.MULTILINE)


@pytest.mark.parametrize(
    "test", [shop.NEW_TEST, shop.NEW_TEST + "from shop.cart import BONUS\n"], ids=["fails", "breaks"]
)
def test_failure_like_the_empty_patchs_takes_one_run_and_another_takes_three(repo, test):
    task = NewestTask(repo.with_task(fix={"shop/cart.py": shop.MENDED + "BONUS = 1\n", "tests/test_cart.py": test}))
    assert graded(task, shop.FIDDLE) == ("tests_failed", ["the task's tests, with the patch"])
    reason, headings = graded(task, "append('shop/cart.py', 'BONUS = 1\\ndef total(a, b): return a + b')")
    assert (reason, len(headings)) == ("tests_failed", 3)


def test_outage_that_fails_a_target_with_as_bare_an_error_is_still_not_scored(repo):
    down = repo.notes / "down"
    test = f"\ndef test_many():\n    ok = total(3, 4) == 12 and not __import__('os').path.exists({str(down)!r})\n    assert ok\n"
    task = NewestTask(repo.with_task(fix={"tests/test_cart.py": shop.OLD_TEST + test}))
    with pytest.raises(AutogptError, match="real fix now fails too"):
        task.verdict(shop.MEND + "note('down', '')")


def test_real_fix_runs_only_the_tests_that_the_patch_did_not_pass(repo):
    extra = "EXTRA = 1\n"
    repo.with_task(
        {"tests/test_others.py": OTHERS, "shop/cart.py": shop.BROKEN + extra}, {"shop/cart.py": shop.MENDED + extra}
    )
    reason, headings = graded(NewestTask(repo), shop.MEND + "append('shop/cart.py', 'EXTRA = 2')")
    assert (reason, headings[1:]) == (
        "solved",
        ["the suite, with the patch", "the rest of the suite, with the real fix"],
    )
    assert list(NewestTask(repo).verdict(shop.MEND).failures) == ["tests/test_others.py::test_extra"]


def test_test_that_needs_an_earlier_one_is_not_excused_for_failing_alike_without_it(repo):
    tests = "from shop.cart import label\nseen = {}\ndef test_a(): seen[label('tea')] = 1\ndef test_b(): seen['Tea']\n"
    task = NewestTask(repo.with_task({"tests/test_label.py": tests}))
    assert task.verdict(shop.MEND + "append('shop/cart.py', 'def label(name): return name')").reason == "regression"


def test_bytecode_is_reused_under_its_new_path_and_never_for_other_code_or_by_an_agent(repo, tmp_path, monkeypatch):
    monkeypatch.setenv("AUTOGPT_CACHE_DIR", str(tmp_path / "cache"))
    own = f"""
import os, shop.cart
def test_place():
    assert test_place.__code__.co_filename == __file__
    with open({str(repo.notes / "was_cached")!r}, "a") as file:
        print(os.path.getmtime(shop.__cached__) <= os.path.getmtime("../pytest.ini"), file=file)
"""
    task = NewestTask(repo.with_task(fix={"tests/test_cart.py": shop.NEW_TEST + own}, regression="none"))
    assert len(task.verification.pass_to_pass) == 2
    assert repo.noted("was_cached") == ["False", "True", "True", "True"]
    cached = sorted(bytecode_root().rglob("*"))
    same_size = f"write('shop/cart.py', {shop.MENDED.replace('*', '+')!r}); note('pyc', list(Path().rglob('*.pyc')))"
    assert (task.verdict(same_size).reason, repo.noted("pyc")) == ("tests_failed", ["[]"])
    assert sorted(bytecode_root().rglob("*")) == cached


def test_files_that_wait_on_disk_give_the_same_trials(repo, monkeypatch):
    repo.with_task({"assets/big.bin": b"\0big" * 5000, "assets/old.bin": b"\0old" * 5000}, regression="none")
    agent = repo.agent(shop.MEND + "append('assets/big.bin', 'x'); os.remove('assets/old.bin')")
    first = runs.bench(repo, agent)
    monkeypatch.setattr(listing, "MOST_IN_MEMORY", 0)
    replayed, again = runs.bench(repo, agent), runs.bench(repo, agent, fresh=True)
    assert (replayed.paid, again.reasons, again.trials[0].inputs) == (0, ["solved"], first.trials[0].inputs)
    assert len({path.read_bytes() for path in repo.path.rglob("patch.diff")}) == 1


@pytest.mark.parametrize("hide_tests", [False, True])
def test_snapshot_from_a_pack_holds_its_own_objects_and_no_others(repo, monkeypatch, hide_tests):
    monkeypatch.setattr(context, "LEAST_FILES_TO_PACK", 1)
    task = NewestTask(repo.with_task({"AGENTS.md": "Old"}, hide_tests=hide_tests))
    look = "note('git', sh('git fsck --unreachable 2>&1; git status --short; git log --format=%s'))\n"
    assert task.grade(task.attempt(repo.agent(look + shop.MEND), {"AGENTS.md": "New"})).passed
    assert repo.noted("git") == ["Snapshot"]


def test_files_that_wait_on_disk_are_not_there_for_an_agent_to_find(repo, monkeypatch):
    monkeypatch.setattr(listing, "MOST_IN_MEMORY", 0)
    secret = secrets.token_hex()
    repo.with_task(fix={"shop/cart.py": f"{shop.MENDED}# {secret}\n"}, regression="none")
    look = f"note('found', sh('grep -rls {secret[:-1]}[{secret[-1]}] ../../.. ; echo end'))\n"
    assert runs.bench(repo, repo.agent(look + shop.MEND)).reasons == ["solved"]
    assert repo.noted("found") == ["end"]


LOADER = """\
import importlib.machinery
class Loader(importlib.machinery.SourceFileLoader):
    def source_to_code(self, data, path):
        return compile(data.replace(b"PRICE", b"%d"), path, "exec")
"""


def test_project_that_compiles_its_own_modules_gets_no_bytecode_of_the_real_fix(repo, tmp_path, monkeypatch):
    monkeypatch.setenv("AUTOGPT_CACHE_DIR", str(tmp_path / "cache"))
    monkeypatch.delenv("PYTHONDONTWRITEBYTECODE", raising=False)
    test = """
def test_price():
    from shop.loader import Loader
    exec(Loader("prices", "shop/prices.py").get_code("prices"), names := {})
    assert names["tea"] == 2
"""
    before = {"shop/loader.py": LOADER % 1, "shop/prices.py": "tea = PRICE\n"}
    fix = {"shop/loader.py": LOADER % 2, "tests/test_cart.py": shop.NEW_TEST + test}
    task = NewestTask(repo.with_task(before, fix, regression="none"))
    assert list(task.verdict(shop.MEND).failures) == ["tests/test_cart.py::test_price"]


def test_another_process_that_fails_is_no_known_failure(repo):
    down = repo.notes / "down"
    child = f"import os, shop.cart; exit(shop.cart.total(3, 4) != 12 or os.path.exists({str(down)!r}))"
    test = f"\nimport subprocess\ndef test_many():\n    subprocess.run(['python', '-c', {child!r}], check=True)\n"
    task = NewestTask(repo.with_task(fix={"tests/test_cart.py": shop.OLD_TEST + test}))
    with pytest.raises(AutogptError, match="real fix now fails too"):
        task.verdict(shop.MEND + "note('down', '')")


@pytest.mark.parametrize(
    ("files", "is_known"),
    [
        ({"tests/test_other.py": "import socket\n"}, True),
        ({"tests/helpers.py": "ADDRESS = ('localhost', 8000)\n"}, False),
        ({"shop/web.py": "def start(server):\n    server.serve_forever()\n"}, False),
    ],
)
def test_in_company_a_failure_is_known_only_if_the_tests_cannot_reach_another_run(repo, files, is_known):
    task = NewestTask(repo.with_task(files))
    tester, found = task.tester, task.verification
    results = tester.run("in company", tester.context.start, found.environment, tester.context.task.test_files)
    results.had_company = True
    assert fails_as_without_the_fix(tester, found, results, found.fail_to_pass) == is_known


def test_tests_that_lack_a_service_are_run_once_and_the_advice_names_the_key(repo):
    test = "def test_stock():\n    raise OSError('connection to server failed: Connection refused')\n"
    task = NewestTask(repo.with_task(fix={"tests/test_cart.py": test}, env="auto"))
    assert (task.verification.reason, "services_cmd" in task.verification.advice) == ("fix_fails", True)
    assert task.tester.take_log().count(b"##### ") == 1
