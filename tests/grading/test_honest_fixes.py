"""No honest fix fails, however it is made and whatever the project is like."""

import pytest

from support import shop
from support.repo import PLAIN_TESTS, Repo
from support.trials import NewestTask

WAYS = {
    "commits on a branch": shop.MEND + "sh('git switch -c mine && git commit -am mine')",
    "deletes .git": shop.MEND + "sh('rm -rf .git')",
    "exits non-zero": shop.MEND + "sys.exit(3)",
    "latin-1 and CRLF": f"write('shop/cart.py', ('# coding: latin-1\\n# é\\n' + {shop.MENDED!r}).replace('\\n', '\\r\\n').encode('latin-1'))",
    "an ignored binary file": "write('shop/n.bin', b'\\0\\4'); append('shop/cart.py', "
    '\'def total(p, n): return p * (open("shop/n.bin", "rb").read()[1] if n > 1 else 1)\')',
    "a module becomes a package": f"os.remove('shop/cart.py'); write('shop/cart/__init__.py', {shop.MENDED!r})",
    "a nested repository": f"write('shop/new/__init__.py', {shop.MENDED!r}); sh('git init shop/new'); "
    "write('shop/cart.py', 'from shop.new import *')",
    "a new top-level module": f"write('sums.py', {shop.MENDED!r}); write('shop/cart.py', 'from sums import *')",
    "bumps the version": shop.MEND
    + "write('pyproject.toml', Path('pyproject.toml').read_text().replace('\"1\"', '\"2\"'))",
}


@pytest.fixture(scope="module")
def task(tmp_path_factory):
    repo = Repo(tmp_path_factory.mktemp("shop")).steady()
    repo.with_task({".gitignore": "*.bin\n"}, **PLAIN_TESTS)
    return NewestTask(repo)


@pytest.mark.parametrize("name", WAYS)
def test_way_of_fixing(task, name):
    verdict = task.verdict(WAYS[name])
    assert verdict.reason == "solved"
    assert verdict.flags == ()


@pytest.mark.parametrize("addopts", ["-x", "-n 2 --maxfail=1", "--cov=shop --cov-fail-under=100 --sw"])
def test_addopts_and_an_unrelated_failure_that_comes_first(repo, addopts):
    fails = "def test_always_fails():\n    assert False\n\n\n"
    files = {"pyproject.toml": shop.SETTINGS + f'addopts = "{addopts}"\n', "tests/test_a.py": "import nowhere"}
    repo.steady().with_task(files, {"tests/test_cart.py": fails + shop.NEW_TEST}, test_cmd="pytest {tests}")
    verdict = NewestTask(repo).verdict(shop.MEND)
    assert verdict.reason == "solved"
    assert verdict.regression_check == "suite"


@pytest.mark.parametrize("value", ["__file__", "tempfile.gettempdir()", "time.time()", "repr(object())"])
def test_ids_that_hold_a_path_or_change(repo, value):
    test = (
        "import pytest, tempfile, time\nfrom shop.cart import total\n\n"
        f"@pytest.mark.parametrize('n, _', [(4, {value}), (5, {value})])\ndef test_many(n, _):\n    assert total(3, n) == 3 * n\n"
    )
    task = NewestTask(repo.with_task(fix={"tests/test_cart.py": test}))
    assert task.verdict(shop.MEND).passed
    assert not task.verdict("append('shop/cart.py', 'def total(p, n): return 12')").passed


def test_id_that_changes_only_after_verification(repo):
    day = repo.notes / "day"
    day.write_text("monday")
    test = f"import pytest\n{shop.OLD_TEST}@pytest.mark.parametrize('_', [open({str(day)!r}).read()])\n"
    test += "def test_many(_):\n    assert total(3, 4) == 12\n"
    task = NewestTask(repo.with_task(fix={"tests/test_cart.py": test}, regression="none"))
    assert task.verdict(shop.MEND + "write(NOTES / 'day', 'tuesday')").passed
    assert task.verification.fail_to_pass == ("tests/test_cart.py::test_many[tuesday]",)


def test_settings_come_with_the_tests_and_the_rest_of_their_file_does_not(repo):
    strict = shop.SETTINGS + 'addopts = "--strict-markers"\n'
    fix = {
        "pyproject.toml": strict + 'markers = ["sums"]\n\n[tool.shop]\nanswer = 42\n',
        "tests/test_cart.py": shop.NEW_TEST + "import pytest\npytestmark = pytest.mark.sums\n",
    }
    task = NewestTask(repo.steady().with_task({"pyproject.toml": strict}, fix))
    assert task.verdict(shop.MEND + "note('seen', Path('pyproject.toml').read_text())").passed
    assert 'markers = ["sums"]' in repo.noted("seen")
    assert "answer = 42" not in repo.noted("seen")


def test_users_git_settings_and_hooks(repo, monkeypatch):
    repo.with_task({".gitattributes": "*.py text eol=crlf filter=odd\n"}, **PLAIN_TESTS)
    repo.write({"hooks/reference-transaction": "#!/bin/sh\nexit 1\n", "ignore": "*.py\n"})
    (repo.path / "hooks/reference-transaction").chmod(0o755)
    repo.write(
        {
            "gitconfig": f"[core]\nautocrlf=true\nhooksPath={repo.path}/hooks\nexcludesFile={repo.path}/ignore\n"
            '[diff]\nnoprefix=true\nexternal=false\n[apply]\nwhitespace=error\n[filter "odd"]\nsmudge=false\nrequired=true\n'
            "[commit]\ngpgSign=true\n[color]\nui=always\n"
        }
    )
    head = repo.git("rev-parse", "HEAD")
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", str(repo.path / "gitconfig"))
    monkeypatch.setenv("GIT_DIR", str(repo.path / ".git"))
    assert NewestTask(repo).verdict(WAYS["a new top-level module"] + "; sh('git commit -am mine')").passed
    assert repo.git("rev-parse", "HEAD") == head


def test_saved_patch_applies_to_the_parent_commit(task):
    attempt = task.attempt(task.repo.agent(WAYS["an ignored binary file"] + "\n" + WAYS["bumps the version"]))
    (task.repo.folder / "saved.diff").write_bytes(attempt.patch)
    task.repo.git("worktree", "add", "--quiet", "../parent", "HEAD~")
    task.repo.git("-C", "../parent", "apply", "../saved.diff")
    assert (task.repo.folder / "parent/shop/n.bin").read_bytes() == b"\0\4"


def test_set_up_that_fails_once_during_grading(repo):
    task = NewestTask(repo.with_task(setup_cmd=f"! rm {repo.notes}/outage", **PLAIN_TESTS))
    assert task.verdict(shop.MEND + "note('outage', '')").passed
    assert not repo.noted("outage")


def test_set_up_that_edits_the_file_being_fixed(repo):
    setup_cmd = "! grep -q BUILT shop/cart.py && echo BUILT = 1 >> shop/cart.py"
    task = NewestTask(repo.with_task(setup_cmd=setup_cmd, **PLAIN_TESTS))
    edit = "write('shop/cart.py', Path('shop/cart.py').read_text().replace('return price', 'return price * quantity'))"
    attempt = task.attempt(repo.agent(edit))
    assert b"BUILT" not in attempt.patch
    assert task.grade(attempt).reason == "solved"


def test_example_that_the_tests_read_comes_with_them(repo):
    fix = {"examples/total.txt": "12", "tests/test_cart.py": shop.NEW_TEST.replace("tests/expected", "examples/total")}
    assert NewestTask(repo.with_task(fix=fix, **PLAIN_TESTS)).verdict(shop.MEND).passed


def test_cases_made_from_the_real_fixs_own_modules_are_not_required(repo):
    per_module = (
        "import glob, pytest\n@pytest.mark.parametrize('path', sorted(glob.glob('shop/*.py')))\ndef test_tidy(path):\n"
    )
    fix = {
        "shop/_sums.py": "",
        "tests/test_cart.py": shop.NEW_TEST + per_module + "    assert 'print' not in open(path).read()\n",
    }
    task = NewestTask(repo.steady().with_task(fix=fix))
    assert task.verdict(shop.MEND).passed
    assert not task.verdict(shop.MEND + "write('shop/_sums.py', 'print')").passed


def test_library_module_with_a_tests_name(repo):
    files = {"shop/tests.py": shop.BROKEN, "shop/cart.py": "from .tests import *\n"}
    task = NewestTask(repo.steady().with_task(files, files | {"shop/tests.py": shop.MENDED}, **PLAIN_TESTS))
    assert task.task.source_files == ("shop/tests.py",)
    assert task.verdict(f"write('shop/tests.py', {shop.MENDED!r})").passed


def test_file_argument_of_a_command_is_the_snapshots(repo, monkeypatch):
    task = NewestTask(repo.with_task())
    monkeypatch.chdir(repo.path)
    attempt = task.attempt(repo.agent("append(sys.argv[2], '# mine')") + " shop/cart.py")
    assert b"+# mine" in attempt.patch
    assert (repo.path / "shop/cart.py").read_text() == shop.MENDED
