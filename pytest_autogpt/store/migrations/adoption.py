"""Recognising the earlier trials whose inputs could not be converted whole, because their records say too little.

That takes the agent and its files, so it waits for the first run that wants such a trial. The trial then gets that
run's inputs, and is like any other.
"""

from pytest_autogpt.agents.base import Agent
from pytest_autogpt.agents.files.choice import AgentFiles
from pytest_autogpt.agents.files.discovery import discover
from pytest_autogpt.agents.files.loading import loaded_by
from pytest_autogpt.agents.files.names import agent_paths
from pytest_autogpt.core.config import Bench
from pytest_autogpt.core.git import Git
from pytest_autogpt.core.keys import differing_keys, digest, tree_digest
from pytest_autogpt.core.records import Revision, Task, Trial
from pytest_autogpt.core.trees import Tree, overlaid
from pytest_autogpt.store import identity
from pytest_autogpt.store.migrations import defaults
from pytest_autogpt.store.migrations.keys import (
    KNOWN_TO_FORMAT_1,
    KNOWN_TO_FORMAT_2,
    EarlierKeys,
    chosen_in_format_1,
    file_keys,
    known_to_format_2,
)
from pytest_autogpt.store.migrations.records import UNRECORDED
from pytest_autogpt.tasks.context import TaskContext

_TEST_CMD = identity.SETTING + "test_cmd"


class Adoption:
    """Finds such trials for one revision, whose agent is `agent`."""

    def __init__(self, git: Git, revision: Revision, agent: Agent, earlier: EarlierKeys) -> None:
        self._git = git
        self._revision = revision
        self._agent = agent
        self._earlier = earlier

    def adopts(
        self, trial: Trial, revision: Revision | None, task: Task, inputs: identity.Inputs, files: AgentFiles
    ) -> bool:
        """Return whether a trial of `revision` and of this task's change was given what `inputs` stand for."""
        if trial.inputs.get(identity.AGENT_FILES) != UNRECORDED:
            return self._had_in_format_2(trial, task, inputs, files)
        if identity.ADD_ONS in inputs or revision is None or not self._is_same_set_up(revision, trial, files):
            return False
        is_same_code = trial.inputs[identity.CODE] in (inputs[identity.CODE], f"{UNRECORDED}:{task.id}")
        is_same_code = is_same_code or trial.inputs[identity.CODE] == self._file_keys(task, files).get(identity.CODE)
        return is_same_code and _had_prompt(trial, task, inputs) and self._loads_the_same(task, files)

    def _had_in_format_2(self, trial: Trial, task: Task, inputs: identity.Inputs, files: AgentFiles) -> bool:
        """Its key for a built-in agent's limits cannot be undone. Nor does it say who was told the default command."""
        recorded = dict(trial.inputs)
        if recorded.get(identity.AGENT) == self._earlier.format_2["agent"]:
            recorded[identity.AGENT] = str(self._revision.setup["agent"])
        if _TEST_CMD in inputs:
            recorded.setdefault(_TEST_CMD, digest(defaults.TEST_CMD))
        differing = set(differing_keys(recorded, inputs))
        if not differing or not differing <= {identity.CODE, identity.AGENT_FILES}:
            return not differing
        return recorded == inputs | self._file_keys(task, files)

    def _file_keys(self, task: Task, files: AgentFiles) -> identity.Inputs:
        context = identity.context_of(self._git, task, Bench(), hide_tests=self._revision.hides_tests)
        return file_keys_in_format_2(self._agent, files, context) if context else {}

    def _is_same_set_up(self, revision: Revision, trial: Trial, files: AgentFiles) -> bool:
        graded_with = (trial.grading and trial.grading.settings) or self._revision.setup
        recorded = dict(revision.setup)
        if "test_cmd" in self._revision.setup:
            recorded.setdefault("test_cmd", graded_with["test_cmd"])
        earlier_values: dict[str, list[object]] = {
            "agent": [self._earlier.format_1["agent"]],
            "hooks": [self._earlier.format_1.get("hooks", "")],
            "file_contents": list(file_keys(files)),
        }
        differing = differing_keys(recorded, self._revision.setup)
        return all(recorded.get(key) in earlier_values.get(key, ()) for key in differing)

    def _loads_the_same(self, task: Task, files: AgentFiles) -> bool:
        hide_tests = self._revision.hides_tests
        context = identity.context_of(self._git, task, Bench(), hide_tests=hide_tests)
        return context is not None and gave_the_same(self._agent, files, context.shown, context.own_files)


def file_keys_in_format_2(agent: Agent, files: AgentFiles, context: TaskContext) -> identity.Inputs:
    """Return the keys that a snapshot had in format 2, if it differed from today's only in what `agent` never loads.

    That format took ``.mcp.json``, hooks' scripts and the like for the project's code, so they were those of the day.
    """
    shown = context.shown
    given = files.given(shown, context.own_files)
    loaded = loaded_by(agent, given, shown)
    todays = discover(shown).files | given
    newly_known = todays.keys() - known_to_format_2(todays).keys() - files.overlay.keys()
    snapshot = files.applied_to(shown, context.own_files)
    # An agent of the user's own may load anything, also by its absence.
    if agent.declared_capabilities.tracks_add_ons:
        snapshot = overlaid(snapshot, {path: shown.get(path) for path in newly_known if path not in loaded})
    choosable = set(filter(KNOWN_TO_FORMAT_2.search, agent_paths(shown))) - context.own_files
    code = {path: file for path, file in shown.items() if path not in choosable}
    return {
        identity.CODE: tree_digest(code),
        identity.AGENT_FILES: identity.choice_key(shown, snapshot, choosable, files.overlay),
    }


def gave_the_same(agent: Agent, files: AgentFiles, tree: Tree, own: set[str]) -> bool:
    """Return whether format 1's snapshot of `tree` differed from today's only in what `agent` never loads."""
    discovered = discover(tree) if files.mode == "history" else files.current
    code = {path: file for path, file in tree.items() if not KNOWN_TO_FORMAT_1.search(path)}
    old = overlaid(overlaid(code, chosen_in_format_1(files, discovered)), files.overlay)
    new = files.applied_to(tree, own)
    differing = {path for path in old.keys() | new.keys() if old.get(path) != new.get(path)}
    if not differing:
        return True
    loaded = {path for snapshot in (old, new) for path in loaded_by(agent, discover(snapshot).files, snapshot)}
    agent_files = {*discover(tree).files, *files.current.files}
    return differing <= agent_files - loaded


def _had_prompt(trial: Trial, task: Task, inputs: identity.Inputs) -> bool:
    # A fixture that hands in the attempt may have recorded any prompt, or none.
    if trial.inputs[identity.PROMPT] == UNRECORDED or identity.ATTEMPT_FIXTURE in inputs:
        return trial.statement == identity.statement_key(task.prompt, invites_tests=False)
    return trial.inputs[identity.PROMPT] == inputs[identity.PROMPT]
