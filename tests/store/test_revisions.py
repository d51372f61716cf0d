"""Which stored revisions a set-up may replay."""

from dataclasses import replace

from pytest_autogpt.agents.files.choice import AgentFiles
from pytest_autogpt.core.records import Revision
from pytest_autogpt.store.revisions import SetUpKeys, choose_arm


def arm(stored, hooks):
    setup = {"agent": "mine", "hooks": hooks}
    return choose_arm(stored, "v", SetUpKeys(current=setup, format_1=setup, only_grading=frozenset()), AgentFiles())


def test_each_format_1_set_up_finds_its_own_trials_whichever_was_run_fresh():
    first = Revision(id="a", variant="v", setup={"agent": "mine", "hooks": "a"}, created=1, format=1)
    fresh = replace(first, id="b", setup={"agent": "mine", "hooks": "b"}, salt="b")
    continued = arm([first, fresh], "b")
    assert (continued.adoptable, arm([first, fresh, continued.revision], "a").adoptable) == (("b",), ("a",))
