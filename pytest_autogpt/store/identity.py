"""What an attempt is known by: all that the agent is given, and no commit id, date or grading setting."""

from dataclasses import replace

from pytest_autogpt.agents.files.choice import AgentFiles
from pytest_autogpt.agents.files.names import agent_paths
from pytest_autogpt.core.config import Bench
from pytest_autogpt.core.git import Git
from pytest_autogpt.core.keys import digest, tree_digest
from pytest_autogpt.core.records import Revision, Task
from pytest_autogpt.core.settings import changed_settings
from pytest_autogpt.core.trees import File
from pytest_autogpt.tasks.context import TaskContext
from pytest_autogpt.tasks.history.files import with_commits
from pytest_autogpt.tasks.registry import load_sources

CODE, PROMPT, ATTEMPT_FIXTURE = "the code", "the prompt", "the fixture autogpt_attempt"

_REACH_THE_AGENT = (
    "model",
    "effort",
    "agent_args",
    "timeout",
    "trial_budget",
    "setup_cmd",
    "install_cmd",
    "services_cmd",
    "env",
    "sandbox",
)
_REMOVED = File(b"", mode="")


def attempt_inputs(
    context: TaskContext, files: AgentFiles, prompt: str, agent: str, bench: Bench, *, uses_test_cmd: bool
) -> dict[str, str]:
    """Return a key for each input, by a name that can be shown to the user. `agent` is the agent's own key."""
    shown = context.shown
    given, chosen = files.applied_to(shown, context.own_files), {*agent_paths(shown)} - context.own_files
    agent_files = {
        path: given.get(path, _REMOVED)
        for path in {*given, *(shown.keys() - chosen)}
        if path in chosen or path in files.overlay or given.get(path) != shown.get(path)
    }
    changed, settings = changed_settings(bench), (*_REACH_THE_AGENT, *["test_cmd"] * uses_test_cmd)
    return {
        CODE: context.code_key,
        PROMPT: prompt_key(prompt.encode(errors="replace")),
        "the agent": agent,
        "the agent files": tree_digest(agent_files),
        **{f"`{key}`": digest(changed[key]) for key in settings if key in changed},
    }


def code_key(git: Git, task: Task, settings: Bench, revision: Revision) -> str:
    """Return the input `CODE` that `revision` would have on a task, or "" if the task's commit is gone."""
    if not with_commits(git, [task]):
        return ""
    settings = replace(settings, hide_tests=revision.hides_tests)
    return TaskContext(task, load_sources(git, task), settings).code_key


def prompt_key(prompt: bytes) -> str:
    return digest(prompt)
