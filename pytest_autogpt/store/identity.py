"""What attempts, verifications and verdicts are known by. No commit id, date or shown word is part of a key."""

from collections.abc import Collection, Mapping
from dataclasses import replace

from pytest_autogpt.agents.base import Agent, Preset
from pytest_autogpt.agents.files.choice import AgentFiles
from pytest_autogpt.agents.files.loading import add_ons_of
from pytest_autogpt.agents.files.names import agent_paths
from pytest_autogpt.core.config import Bench
from pytest_autogpt.core.git import Git
from pytest_autogpt.core.keys import digest, tree_digest
from pytest_autogpt.core.records import PARTS, Grading, Task, Verification
from pytest_autogpt.core.tags import Tag, settings_of
from pytest_autogpt.core.trees import File, Tree
from pytest_autogpt.store import fingerprint
from pytest_autogpt.tasks.context import TaskContext
from pytest_autogpt.tasks.history.files import with_commits
from pytest_autogpt.tasks.registry import load_sources

GRADING_METHOD = 3
"""Raise this when a fault in verifying or grading is fixed. Stored verdicts are then given again, for free."""

Inputs = dict[str, str]
"""A key for each thing that an agent was given. An attempt is known by these."""
SetUp = dict[str, object]
"""What the trials of one revision have in common."""

CODE = "code"
PROMPT = "prompt"
AGENT = "agent"
AGENT_FILES = "agent_files"
ADD_ONS = "add_ons"
ATTEMPT_FIXTURE = "attempt_fixture"
HOOK_FILES = "hook_files"
HOOK_PACKAGES = "hook_packages"
SETTING = "setting:"
FILE = "file:"
VARIABLE = "variable:"

AGENT_FILE_KEYS = frozenset({"agent_files", "without", "file_contents"})
"""The keys of a set-up that say which agent files it has."""

_IN_WORDS = {
    CODE: "the code",
    PROMPT: "the prompt",
    AGENT: "the agent",
    AGENT_FILES: "the agent files",
    ADD_ONS: "the hooks, servers or plugins that it runs",
    ATTEMPT_FIXTURE: "the fixture autogpt_attempt",
    HOOK_FILES: "the files that hooks wrote",
    HOOK_PACKAGES: "the packages that hooks installed",
    PARTS: "the audit's parts",
    SETTING: "`{}`",
    FILE: "the file {}",
    VARIABLE: "the variable {}",
}
_REMOVED = File(b"", mode="")


def describe_input(name: str) -> str:
    kind, colon, subject = name.partition(":")
    return _IN_WORDS[kind + colon].format(subject)


def attempt_settings(bench: Bench, agent: Agent) -> dict[str, object]:
    """Return the settings that reach this agent. The agent itself counts by its fingerprint, and not by its name."""
    settings = settings_of(bench, Tag.ATTEMPT)
    del settings["agent"]
    if not fingerprint.may_use_test_cmd(agent):
        del settings["test_cmd"]
    if not (bench.image and runs_in_image(agent)):
        del settings["image"]
    return settings


def runs_in_image(agent: Agent) -> bool:
    """The user's own agents need the user's files, and a dry run needs git, so both stay on this machine."""
    return isinstance(agent, Preset) and not agent.declared_capabilities.is_dry_run


def setting_inputs(settings: Mapping[str, object]) -> Inputs:
    return {SETTING + name: digest(value) for name, value in settings.items()}


def attempt_inputs(
    context: TaskContext, files: AgentFiles, prompt: str, agent_key: str, settings: Mapping[str, object]
) -> Inputs:
    return {
        CODE: context.code_key,
        PROMPT: prompt_key(prompt.encode(errors="replace")),
        AGENT: agent_key,
        AGENT_FILES: _agent_files_key(context, files),
        **setting_inputs(settings),
    }


def add_on_inputs(agent: Agent, context: TaskContext, files: AgentFiles) -> Inputs:
    """The same files are another attempt if an agent with a shell has come to run more of their add-ons."""
    capabilities = agent.declared_capabilities
    if not (capabilities.tracks_add_ons and capabilities.has_shell):
        return {}
    add_ons = add_ons_of(agent, files.given(context.shown, context.own_files), context.shown)
    names = [add_on.name for add_on in add_ons if not add_on.not_applied]
    return {ADD_ONS: digest(names)} if names else {}


def attempt_key(inputs: Inputs, repeat: int) -> str:
    return digest([inputs, repeat])


def prompt_key(prompt: bytes) -> str:
    return digest(prompt)


def statement_key(task_prompt: str, *, invites_tests: bool) -> str:
    """Return a key for how a task is put to every variant, before any hook rewrites it for one."""
    return digest([task_prompt, invites_tests])


def context_of(git: Git, task: Task, bench: Bench, *, hide_tests: bool) -> TaskContext | None:
    """Return a stored trial's task with its files, or None if its commit is gone."""
    if not with_commits(git, [task]):
        return None
    return TaskContext(task, load_sources(git, task), replace(bench, hide_tests=hide_tests))


def agent_set_up(bench: Bench, agent: Agent, plugins: Collection[object], *, title_only: bool) -> SetUp:
    """Return all that a revision records of an agent and its settings. `plugins` hold the user's hooks and fixtures."""
    return {
        **attempt_settings(bench, agent),
        "agent": fingerprint.of_agent(agent, bench.agent),
        "hooks": fingerprint.of_plugins(plugins, fingerprint.SET_UP),
        "title_only": title_only,
    }


def with_agent_files(set_up: SetUp, files: AgentFiles) -> SetUp:
    return set_up | {"agent_files": files.mode, "without": list(files.without), "file_contents": files.fingerprint()}


def revision_id(variant: str, set_up: Mapping[str, object], salt: str) -> str:
    return digest({"variant": variant, "set_up": set_up, "salt": salt})


def listing_key(bench: Bench) -> str:
    """Return the key under which verifications are listed. A listing does not know the last run's options."""
    return digest(settings_of(replace(bench, runtime="sealed", image="", sandbox=False), Tag.VERIFICATION))


def test_conditions(bench: Bench, snapshot_hooks: str) -> str:
    """Return a key for all but a task's files that its verification, and its checks' commands, depend on."""
    return digest([settings_of(bench, Tag.VERIFICATION), snapshot_hooks, GRADING_METHOD])


def grading_by(bench: Bench) -> Grading:
    """Return what any verdict that is given now depends on, whatever its task."""
    return Grading(settings=settings_of(bench, Tag.VERDICT), method=GRADING_METHOD)


def verification_key(verification: Verification, snapshot_hooks: str) -> str:
    """Return a key for the tests that a verification requires, and for their environment."""
    environment = verification.environment
    required = [verification.fail_to_pass, verification.pass_to_pass, verification.optional, verification.case_counts]
    place = [environment.python, environment.pins, environment.variables, snapshot_hooks]
    return digest([required, verification.test_data, place, verification.suite_gains])


def _agent_files_key(context: TaskContext, files: AgentFiles) -> str:
    """Return a key for all that a variant's choice of agent files does to a task's code."""
    shown = context.shown
    choosable = set(agent_paths(shown)) - context.own_files
    return choice_key(shown, files.applied_to(shown, context.own_files), choosable, files.overlay)


def choice_key(shown: Tree, snapshot: Tree, choosable: set[str], overlay: Tree) -> str:
    chosen = {}
    for path in snapshot.keys() | (shown.keys() - choosable):
        if path in choosable or path in overlay or snapshot.get(path) != shown.get(path):
            chosen[path] = snapshot.get(path, _REMOVED)
    return tree_digest(chosen)
