"""A program that the tests need may be missing for one run. No verdict comes of that, then or later."""

import os

import pytest

from pytest_autogpt.core.errors import AutogptError
from pytest_autogpt.runtime.interpreter import Interpreter

from support import runs, shop
from support.repo import PLAIN_TESTS

pytestmark = pytest.mark.usefixtures("_unsupervised")

HEAD = "import os, shutil, pytest\nfrom shop.cart import label, total\n"
USES_TOOL = "    assert os.system('shop-tool') == 0\n"
NEEDS_TOOL = "@pytest.mark.skipif(not shutil.which('shop-tool'), reason='no tool')\n"
TWO_TARGETS = f"""{HEAD}
def test_two(): assert total(3, 2) == 6
def test_many():
{USES_TOOL}    assert total(3, 4) == 12
"""
RIGHT = shop.MEND + shop.FIDDLE
HALF = "append('shop/cart.py', 'def total(price, quantity): return price * min(quantity, 2)')"


@pytest.fixture
def tool(repo, monkeypatch):
    """A program on PATH, which `unlink` takes away and `touch` brings back."""
    program = repo.folder / "bin/shop-tool"
    program.parent.mkdir()
    program.touch(0o755)
    monkeypatch.setenv("PATH", f"{program.parent}:{os.environ['PATH']}")
    return program


def passed(repo, variant):
    [row] = runs.report(repo, variant).variants
    return row.passed


@pytest.mark.parametrize(
    "test",
    [
        f"def test_many():\n{USES_TOOL}    assert total(3, 4) == 12\n",
        f"{NEEDS_TOOL}def test_many(): assert total(3, 4) == 12\n",
    ],
    ids=["fails", "is skipped"],
)
def test_right_fix_is_not_scored_without_the_tool_and_is_solved_afterwards_for_free(repo, tool, test):
    repo.with_task(fix={"tests/test_cart.py": HEAD + test}, regression="none")
    agent = repo.agent(RIGHT)
    assert runs.bench(repo, "noop", "noop").reasons == ["no_change"]
    tool.unlink()
    assert runs.bench(repo, agent).reasons == ["harness"]
    tool.touch(0o755)
    assert runs.bench(repo, agent).reasons == ["solved"]
    assert repo.agent_runs == 1


def test_task_loses_a_target_only_when_the_user_verifies_it_and_regains_it_in_the_same_way(repo, tool):
    repo.with_task(fix={"tests/test_cart.py": TWO_TARGETS}, regression="none")
    assert runs.bench(repo, repo.agent(HALF, "half"), "half").reasons == ["tests_failed"]
    tool.unlink()
    [trial] = runs.bench(repo, repo.agent(RIGHT), "right").trials
    assert "run `autogpt bench verify`" in trial.verdict.detail
    assert passed(repo, "half") == 0

    repo.cli("bench", "verify")
    assert repo.json("bench", "tasks")[0]["targets"] == ["tests/test_cart.py::test_two"]
    tool.touch(0o755)
    repo.cli("bench", "verify")
    assert len(repo.json("bench", "tasks")[0]["targets"]) == 2


def test_new_packages_do_not_cost_a_task_its_targets_in_silence(repo, tool, monkeypatch):
    repo.with_task(fix={"tests/test_cart.py": TWO_TARGETS}, regression="none")
    runs.bench(repo, repo.agent(HALF, "half"), "half")
    tool.unlink()
    monkeypatch.setattr(Interpreter, "fingerprint", lambda interpreter: "with other packages")
    with pytest.raises(AutogptError, match=r"real fix now fails too.*test_many"):
        runs.bench(repo, repo.agent(RIGHT), "right")
    assert passed(repo, "half") == 0
    assert repo.agent_runs == 1


@pytest.fixture
def breaks_label(repo, tool):
    """An agent whose right fix breaks a test outside the task, which needs the tool."""
    test = f"{HEAD}def test_label():\n{USES_TOOL}    assert label('tea') == 'Tea'\n"
    repo.with_task({"tests/test_label.py": test})
    return repo.agent(shop.MEND + "append('shop/cart.py', 'def label(name): return name')")


def test_regression_is_not_solved_once_its_test_lacks_the_tool(repo, tool, breaks_label):
    assert runs.bench(repo, breaks_label, "first").reasons == ["regression"]
    tool.unlink()
    assert runs.bench(repo, breaks_label, "second").reasons == ["harness"]


def test_regression_that_was_missed_is_found_once_the_tool_is_there(repo, tool, breaks_label):
    tool.unlink()
    assert runs.bench(repo, breaks_label, "first").reasons == ["solved"]
    tool.touch(0o755)
    assert runs.bench(repo, breaks_label, "second").reasons == ["regression"]
    assert passed(repo, "first") == 0


def test_service_that_is_down_while_several_patches_wait_is_an_error_and_no_hang(repo):
    repo.with_task(services_cmd=f"test ! -e {repo.notes}/down", regression="none", **PLAIN_TESTS)
    agent = repo.agent(RIGHT)
    runs.bench(repo, agent, repeat=2)
    (repo.notes / "down").touch()
    with pytest.raises(AutogptError, match="services_cmd failed"):
        runs.bench(repo, agent, repeat=2, test_timeout=99)
