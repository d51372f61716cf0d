"""unittest and Django, and the variables that a project's files give its tests."""

import pytest

from pytest_autogpt.core.config_file import load_config
from pytest_autogpt.core.trees import File
from pytest_autogpt.grading import verification
from pytest_autogpt.run.first_config import write_config
from pytest_autogpt.runners.registry import runner_for
from pytest_autogpt.runtime.python.declared_variables import declared_variables

from support import shop
from support.repo import PLAIN_TESTS
from support.trials import NewestTask

CASE = "import {module}\nfrom shop.cart import total\n\nclass Cart({module}.TestCase):\n    def test_one(self):\n        self.assertEqual(total(3, 1), 3)\n"
MANY = "    def test_many(self):\n        for n in (1, 4):\n            with self.subTest(n):\n                self.assertEqual(total(3, n), 3 * n)\n"
WORKFLOW = "env: {A: top}\njobs:\n  docs:\n    steps: [{run: make html, env: {B: docs}}]\n  test:\n    env: {C: '${{ matrix.c }}'}\n    steps: [{run: D=step pytest}]\n"


def test_unittest_is_graded_per_test(repo):
    case = CASE.format(module="unittest")
    files = {"tests/__init__.py": "", "tests/test_cart.py": case}
    task = NewestTask(
        repo.with_task(files, {"tests/test_cart.py": case + MANY}, test_cmd="python -m unittest -f {tests}")
    )
    assert task.verification.fail_to_pass == ("tests/test_cart.py::Cart::test_many",)
    assert task.verification.pass_to_pass == ("tests/test_cart.py::Cart::test_one",)
    assert task.verdict(shop.MEND).passed
    assert "3 != 12" in task.verdict(shop.FIDDLE).failures["tests/test_cart.py::Cart::test_many"]
    assert not task.verdict("write('shop/cart.py', 'import unittest\\ndef total(*a): raise unittest.SkipTest')").passed


@pytest.mark.toolchains
@pytest.mark.parametrize("requirements", ["Django>=4.2,<5.3\n", "Django>=4.2,<5.3\npytest-django\n"])
def test_django_needs_no_configuration(repo, requirements):
    case = CASE.format(module="django.test")
    settings = "SECRET_KEY = 'x'\nDATABASES = {'default': {'ENGINE': 'django.db.backends.sqlite3', 'NAME': 'db'}}\n"
    files = {
        "tox.ini": "[testenv]\nsetenv =\n    DJANGO_SETTINGS_MODULE = tests.settings\n",
        "tests/settings.py": settings,
        "requirements.txt": requirements,
        "shop/__init__.py": "",
        "shop/cart.py": shop.BROKEN,
        "tests/__init__.py": "",
    }
    repo.commit("Start", files | {"tests/test_cart.py": case})
    repo.commit(
        "Multiply",
        {
            "shop/cart.py": shop.MENDED,
            "tests/test_cart.py": case + "    def test_many(self):\n        assert total(3, 4) == 12\n",
        },
    )
    write_config(repo.path)
    assert ("pytest" in load_config(repo.path).bench.test_cmd) == ("pytest" in requirements)
    task = NewestTask(repo)
    assert task.verification.fail_to_pass == ("tests/test_cart.py::Cart::test_many",), task.tester.log
    assert task.verdict(shop.MEND).passed


@pytest.mark.parametrize(
    ("path", "text", "variables"),
    [
        (
            "tox.ini",
            "[testenv]\nsetenv =\n  A = {env:A:one}\n  pg: B = 2\n  C = {toxinidir}\n  PYTHONPATH = .\n",
            {"A": "one"},
        ),
        ("pyproject.toml", "[tool.tox.env_run_base]\nset_env = {A = 'one'}\n", {"A": "one"}),
        ("Makefile", "export A := one\nserve:\n\tB=2 run\ntest:\n\tC='a b' \\\n\t\tpytest\n", {"A": "one", "C": "a b"}),
        (".github/workflows/ci.yml", WORKFLOW, {"A": "top", "D": "step"}),
        (".github/workflows/ci.yml", "{{{", {}),
        ("manage.py", 'os.environ.setdefault(\n"DJANGO_SETTINGS_MODULE", "a.b")', {"DJANGO_SETTINGS_MODULE": "a.b"}),
    ],
)
def test_variables_are_read_from_the_projects_files(path, text, variables):
    assert declared_variables({path: File(text.encode())}) == variables
    assert declared_variables({path: File(b"\xef\xbb\xbf" + text.replace("\n", "\r\n").encode())}) == variables


def test_a_variable_that_the_tests_need_reaches_them_and_the_agent(repo):
    files = {"Makefile": "test:\n\tSHOP_MODE=dry pytest\n", "shop/__init__.py": "import os\nos.environ['SHOP_MODE']\n"}
    task = NewestTask(repo.with_task(files, **PLAIN_TESTS))
    assert task.verdict(shop.MEND + "note('mode', os.environ['SHOP_MODE'])").passed
    assert repo.noted("mode") == ["dry"]


def test_the_same_failure_twice_stops_the_search_and_names_the_remedy(repo, monkeypatch):
    task = NewestTask(
        repo.steady().with_task({"shop/__init__.py": "raise ConnectionRefusedError('Connection refused')"})
    )
    tried = []

    def many_environments(tester):
        for number in range(8):
            tried.append(number)
            yield verification.Environment(kind="dated", python=f"3.{number}")

    monkeypatch.setattr(verification, "environments", many_environments)
    monkeypatch.setattr(
        task.tester.snapshots.factory.dated, "provide", lambda *_: task.tester.snapshots.runtime.python()
    )
    verified = task.verification
    assert len(tried) == 2
    assert "Connection refused" in verified.evidence
    assert "services_cmd" in verified.advice


@pytest.mark.parametrize("command", ["node --test test/*.js", "mvn -q test | tee log", "tox -e unittest -- {tests}"])
def test_a_command_that_cannot_take_our_options_keeps_its_exit_code(command):
    assert runner_for(command).graded_by == "exit_code"


def test_so_does_one_that_shuts_our_recorder_out(repo):
    case = CASE.format(module="unittest")
    files = {"tests/__init__.py": "", "tests/test_cart.py": case}
    repo.steady().with_task(
        files, {"tests/test_cart.py": case + MANY}, test_cmd="PYTHONPATH=. python -m unittest {tests}"
    )
    task = NewestTask(repo)
    assert task.verification.graded_by == "exit_code"
    assert task.verdict(shop.MEND).passed
