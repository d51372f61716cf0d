import json

import pytest

from pytest_autogpt.core.config_file import load_config
from pytest_autogpt.core.git import Git
from pytest_autogpt.core.records import Recipe
from pytest_autogpt.core.serialization import from_json
from pytest_autogpt.run.mining import current_tasks
from pytest_autogpt.store.store import Store
from pytest_autogpt.tasks.made import screening

from support import runs
from support.library import checks_of, function

pytestmark = pytest.mark.usefixtures("_unsupervised")

RIGHT = function("mean")
TIDIED = RIGHT.replace("mean_so_far += value", "mean_so_far = mean_so_far + value")
ONLY_TWO = RIGHT.replace("in values", "in values[:2]")
FIRST_TEST = checks_of("sums", "mean")


def with_check(name, claim):
    return f"{FIRST_TEST}\n\ndef test_{name}():\n    assert {claim}\n"


def made(repo, sources=("undone", "removed"), **bench):
    repo.configure(sources=list(sources), regression="none", **bench)
    with Store(repo.path) as store:
        return current_tasks(Git(repo.path), store, load_config(repo.path))


def titles(tasks):
    return [task.title for task in tasks]


def start(repo, code, extra=None):
    files = {"shop/__init__.py": "", "shop/sums.py": code, "tests/test_sums.py": FIRST_TEST}
    repo.commit("Start", files | (extra or {}))


def add_every_value(repo):
    test = with_check("three", "mean([1, 2, 3]) == 6")
    repo.commit("Add every value", {"shop/sums.py": RIGHT, "tests/test_sums.py": test})


def spell_out_the_sum(repo):
    test = (repo.path / "tests/test_sums.py").read_text() + "\n\ndef test_none():\n    assert mean([]) == 0\n"
    repo.commit("Spell out the sum", {"shop/sums.py": TIDIED, "tests/test_sums.py": test})


def test_a_change_that_no_test_needs_is_no_task_and_displaces_none(repo):
    start(repo, RIGHT)
    spell_out_the_sum(repo)
    tasks, mining = made(repo)
    assert titles(tasks) == ["Implement `mean`"]
    assert mining.funnels["undone"].dropped == {"unnoticed": 1}


def test_a_function_gives_one_task_which_is_the_newest_fix_that_a_test_needs(repo):
    other_tests = {"tests/test_other.py": "def test_one(): pass\ndef test_two(): pass\ndef test_three(): pass\n"}
    start(repo, ONLY_TWO.replace("* 0", "* 0 + (not values)"), other_tests)
    repo.commit("Start at nought", {"shop/sums.py": ONLY_TWO, "tests/test_a.py": with_check("a", "mean([]) == 0")})
    add_every_value(repo)
    spell_out_the_sum(repo)
    tasks, mining = made(repo)
    assert titles(tasks) == ["Add every value"]
    assert mining.funnels["undone"].dropped == {"unnoticed": 1, "overlap": 1}
    assert mining.funnels["removed"].dropped == {"overlap": 1}
    assert mining.funnels["removed"].tasks == 0
    assert runs.bench(repo, "oracle").reasons == ["solved"]


def test_a_task_that_was_left_out_comes_back_when_the_sources_change(repo):
    start(repo, ONLY_TWO)
    add_every_value(repo)
    tasks, _ = made(repo)
    assert titles(tasks) == ["Add every value"]
    tasks, _ = made(repo, ["removed"])
    assert titles(tasks) == ["Implement `mean`"]
    # The commit itself may now be run in place of the undone fix, which is then no reason to leave anything out.
    tasks, _ = made(repo, ["history", "undone", "removed"])
    assert [task.source for task in tasks] == ["history", "undone", "removed"]


def test_a_test_that_fails_anyway_or_changes_its_id_does_not_show_a_fix(repo):
    start(repo, RIGHT)
    unsteady = (
        "import os, pytest\n"
        "def test_broken(): assert False\n"
        "@pytest.mark.parametrize('token', [os.urandom(8).hex()])\n"
        "def test_token(token): pass\n"
    )
    repo.commit("Spell out the sum", {"shop/sums.py": TIDIED, "tests/test_sums.py": FIRST_TEST + unsteady})
    _, mining = made(repo)
    assert mining.funnels["undone"].dropped == {"unnoticed": 1}


def test_a_run_that_shows_nothing_leaves_the_task_to_its_verification(repo):
    start(repo, RIGHT)
    spell_out_the_sum(repo)
    tasks, _ = made(repo, setup_cmd="grep -q 'mean_so_far + value' shop/sums.py")
    assert titles(tasks) == ["Spell out the sum", "Implement `mean`"]


@pytest.mark.parametrize("bound", ["MOST_SCREENED", "SLOWEST_SUITE_S"])
def test_screening_is_bounded(repo, monkeypatch, bound):
    monkeypatch.setattr(screening, bound, 0)
    start(repo, RIGHT)
    spell_out_the_sum(repo)
    tasks, _ = made(repo)
    assert titles(tasks) == ["Spell out the sum", "Implement `mean`"]


def test_a_recipe_that_was_stored_without_screening_still_opens():
    stored = json.dumps({"splices": [], "environment": {}})
    assert not from_json(stored, Recipe).is_screened
