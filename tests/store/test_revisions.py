"""Which stored revision a set-up goes on with."""

from dataclasses import replace

from pytest_autogpt.agents.dry import Noop
from pytest_autogpt.agents.files.choice import AgentFiles
from pytest_autogpt.core.config import Config
from pytest_autogpt.store.revisions import SetUpKeys, choose_revision


def revision(stored, hooks, salt=None):
    keys = SetUpKeys.of(Config(), Noop())
    keys = replace(keys, current=keys.current | {"hooks": hooks})
    return choose_revision(stored, "v", keys, AgentFiles(), salt=salt)


def test_each_set_up_goes_on_with_its_own_revision_whichever_was_run_fresh():
    first = revision([], "a")
    fresh = revision([first], "b", salt="new")
    assert revision([first, fresh], "a") == first
    assert revision([first, fresh], "b") == fresh


def test_new_hooks_go_on_from_the_last_fresh_run():
    first = revision([], "a")
    fresh = revision([first], "a", salt="new")
    assert revision([first, fresh], "b").salt == "new"
