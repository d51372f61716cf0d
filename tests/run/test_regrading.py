"""A change of grading costs no agent run, and variants in one report are graded alike."""

import json

import pytest

from pytest_autogpt.store.store import Store

from support import runs, shop
from support.repo import PLAIN_TESTS, SHELL_TESTS

pytestmark = pytest.mark.usefixtures("_unsupervised")

BREAK_LABEL = shop.MEND + "append('shop/cart.py', 'def label(name): return name')"


def passed(repo):
    return {row.name: row.passed for row in runs.report(repo).variants}


def test_a_run_grades_its_own_and_its_rivals_patches_by_new_settings(repo):
    careless = repo.with_task(regression="none", **PLAIN_TESTS).agent(BREAK_LABEL)
    for name in ("old", "new"):
        assert runs.bench(repo, careless, name).reasons == ["solved"]
    repo.configure(regression="all", **PLAIN_TESTS)
    assert "Grading has changed since some trials were graded (regression)" in runs.report(repo).warnings[0]

    again = runs.bench(repo, careless, "new")
    assert again.reasons == ["regression"]
    assert again.regraded == 2
    assert repo.agent_runs == 2
    assert passed(repo) == {"old": 0, "new": 0}
    assert runs.report(repo).warnings == []
    with Store(repo.path) as store:
        [earlier] = store.files(again.trials[0]).folder.glob("verdicts/*.json")
    assert json.loads(earlier.read_text())["verdict"]["reason"] == "solved"
    assert runs.bench(repo, careless, "new").regraded == 0


def test_a_verification_that_is_replaced_between_two_variants_grades_both(repo):
    """A test that has come to fail with any code is required of neither, once the user has verified the task again."""
    day = repo.notes / "day"
    dated = (
        f"\n\ndef test_dated():\n    import shop.cart\n    assert not open({str(day)!r}).read() and shop.cart.EXTRA\n"
    )
    fix = {"shop/cart.py": shop.MENDED + "EXTRA = 1\n", "tests/test_cart.py": shop.NEW_TEST + dated}
    agent = repo.with_task(fix=fix, regression="none", **PLAIN_TESTS).agent(shop.MEND)
    day.write_text("")
    assert runs.bench(repo, agent, "early").reasons == ["tests_failed"]
    day.write_text("later")
    assert runs.bench(repo, agent, "late").reasons == ["harness"]
    repo.cli("bench", "verify")
    assert runs.bench(repo, agent, "late").reasons == ["solved"]
    assert passed(repo) == {"early": 1, "late": 1}
    assert repo.agent_runs == 2


def test_the_command_needs_no_agent(repo):
    agent = repo.with_task(regression="none", **PLAIN_TESTS).agent(BREAK_LABEL)
    for name in ("one", "two"):
        runs.bench(repo, agent, name)
    (repo.folder / "agent.py").unlink()
    assert "Every verdict is up to date" in repo.cli("bench", "regrade")
    assert "Graded 2 stored patches again, at no cost. No verdict changed." in repo.cli("bench", "regrade", "--all")
    assert "There is no variant `three`" in repo.cli("bench", "regrade", "three", status=1)

    repo.configure(regression="all", **PLAIN_TESTS)
    assert "Changed: one solved -> regression (1)" in repo.cli("bench", "regrade", "one")
    assert "graded under different settings or tests (regression)" in runs.report(repo).warnings[0]
    repo.renumber()
    repo.cli("bench", "regrade")
    assert passed(repo) == {"one": 0, "two": 0}
    assert runs.report(repo).warnings == []


def test_settings_under_which_nothing_can_be_graded_lose_no_verdict(repo):
    agent = repo.with_flags(1).agent(shop.SWITCH_ON)
    runs.bench(repo, agent)
    repo.configure(**SHELL_TESTS | {"test_cmd": "false {tests}"})
    assert "keep their earlier verdicts" in repo.cli("bench", "regrade", "-n", "1", status=1)
    assert passed(repo) == {"v": 1}
    repo.configure(**SHELL_TESTS)
    assert runs.bench(repo, agent).reasons == ["solved"]
    assert repo.agent_runs == 1


@pytest.mark.parametrize("hide_tests", [False, True])
def test_a_rivals_patch_is_applied_to_the_files_that_it_was_made_from(repo, hide_tests):
    agent = repo.with_flags(1).agent(shop.SWITCH_ON + "append('tests/test_flag0.sh', 'true')")
    runs.bench(repo, agent, "rival", hide_tests=hide_tests)
    assert runs.bench(repo, agent, hide_tests=not hide_tests, test_timeout=99).regraded == 1
    assert passed(repo) == {"rival": 1, "v": 1}


def test_amended_hidden_tests_grade_a_patch_from_then_on(repo):
    agent = repo.with_flags(1, hide_tests=True).agent(shop.SWITCH_ON)
    runs.bench(repo, agent)
    repo.write({"shop/flag0.py": "ON = 1\n", "tests/test_flag0.sh": "grep -q 1 shop/flag0.py\n"})
    repo.git("commit", "--quiet", "--all", "--amend", "--no-edit")
    assert "Changed: v solved -> tests_failed (1)" in repo.cli("bench", "regrade")
    assert "No verdict changed" in repo.cli("bench", "regrade", "--all")
    assert runs.bench(repo, agent).reasons == ["tests_failed"]
    assert repo.agent_runs == 1


@pytest.mark.parametrize("base", ["the same", "another"])
def test_a_rebased_task_is_graded_with_the_edits_of_hooks(repo, base):
    repo.with_flags(0).commit("Start", {f"shop/flag{n}.py": "ON = False\n" for n in range(2)})
    tests = {f"tests/test_flag{n}.sh": f"grep -q True shop/flag{n}.py\n" for n in range(2)}
    repo.commit("Switch on both", {f"shop/flag{n}.py": "ON = True\n" for n in range(2)} | tests)
    repo.configure(**SHELL_TESTS | {"test_cmd": "cat {tests} | sh -e"})
    hook = "def pytest_autogpt_modify_tasks(tasks):\n    tasks[0] = replace(tasks[0], test_files=tasks[0].test_files[:1])\n"
    repo.write({".autogpt/conftest.py": f"from dataclasses import replace\n{hook}"})
    assert repo.bench(repo.agent("write('shop/flag0.py', 'ON = True')")).reasons == ["solved"]
    repo.git("switch", "--quiet", "--create", "newer", "main~")
    if base == "another":
        repo.commit("Add notes", {"shop/notes.py": "X = 1\n"})
    repo.git("cherry-pick", "main")
    assert "Graded 1 stored patch again, at no cost. No verdict changed." in repo.cli("bench", "regrade", "--all")
