"""What a run will do, settled on the controller before any money is spent."""

import re
import secrets
from dataclasses import dataclass, field, replace
from pathlib import Path

import pytest

from pytest_autogpt.agents.base import Agent
from pytest_autogpt.agents.command import CommandAgent
from pytest_autogpt.agents.files import AgentFiles
from pytest_autogpt.agents.registry import agent_named
from pytest_autogpt.core.config import Bench, Config
from pytest_autogpt.core.errors import AutogptError
from pytest_autogpt.core.git import Git
from pytest_autogpt.core.options import DEFAULT_LIMIT
from pytest_autogpt.core.records import Task
from pytest_autogpt.core.settings import changed_settings
from pytest_autogpt.engine.arm import Arm
from pytest_autogpt.plugin import fingerprint
from pytest_autogpt.store import Store

LONGEST_NAME = 100

_NOT_SET_UP = {"agent", "budget", "sandbox_writable"}


@dataclass(frozen=True, kw_only=True)
class Plan:
    """All that a worker is told."""

    repository: str
    checkouts: list[str]
    config: Config
    arms: list[Arm]
    tasks: list[Task]
    repeat: int
    keep: bool
    verify_only: bool
    retry_lost: bool
    """Whether to verify again the tasks that were lost to their environment."""
    modules: dict[str, str]
    """The conftest and the Python files beside it, for workers outside the repository."""
    scripts: dict[str, tuple[str, bytes]]
    """For those too: a command agent's own script, by its word in the command, with its path and content."""
    errors: dict[str, int] = field(default_factory=dict)
    """How often each task has ended in an error and still waits for a verdict."""


def with_options(settings: Config, config: pytest.Config) -> Config:
    """The command line wins over the config file."""
    option = config.option
    given = {
        "agent": option.autogpt_agent,
        "model": option.autogpt_model,
        "effort": option.autogpt_effort,
        "agent_args": option.autogpt_agent_arg and tuple(option.autogpt_agent_arg),
        "timeout": option.autogpt_timeout,
        "budget": option.autogpt_budget,
        "trial_budget": option.autogpt_trial_budget,
        "sandbox": option.autogpt_sandbox or None,
    }
    bench = settings.bench
    if option.autogpt_agent != bench.agent:
        # The config's model, effort and arguments are for the config's agent.
        bench = replace(bench, model="", effort="", agent_args=())
    return replace(settings, bench=replace(bench, **{key: value for key, value in given.items() if value is not None}))


def find_agent(config: pytest.Config, name: str, settings: Config) -> Agent:
    agent = config.hook.pytest_autogpt_agent(config=config, name=name) or agent_named(name, settings)
    if not isinstance(agent, Agent):
        raise AutogptError(f"pytest_autogpt_agent returned {agent!r}. Return a pytest_autogpt.Agent, or None.")
    return agent


def variant_name(config: pytest.Config, agent: Agent, bench: Bench, harness: AgentFiles) -> str:
    name: str | None = config.option.autogpt_variant
    if name is None:
        overlay = config.option.autogpt_overlay
        asked_as = agent.name if "{prompt" in bench.agent else bench.agent
        parts = [asked_as, bench.model, bench.effort, "" if harness.mode == "history" else harness.mode]
        parts += [
            *(f"without-{Path(path).name}" for path in harness.without),
            Path(overlay).resolve().name if overlay else "",
        ]
        name = "+".join(re.sub(r"[^\w.-]+", "-", part).strip(".-") for part in parts if part)[:LONGEST_NAME]
        name = name.lstrip("+") or "agent"
    if not re.fullmatch(r"\w[\w.+-]*", name) or len(name) > LONGEST_NAME:
        raise AutogptError(
            f"{name!r} cannot name a variant. Use up to {LONGEST_NAME} letters, digits and . + - _, "
            "starting with a letter or digit."
        )
    return name


def choose_tasks(config: pytest.Config, mined: list[Task]) -> list[Task]:
    tasks = list(mined)
    config.hook.pytest_autogpt_modify_tasks(config=config, tasks=tasks)
    if not tasks:
        raise AutogptError(f"pytest_autogpt_modify_tasks left none of the {len(mined)} tasks. Loosen that filter.")
    limit = DEFAULT_LIMIT if config.option.autogpt_limit is None else config.option.autogpt_limit
    # A task that is asked for by its id is run, however old.
    named = set(re.findall(r"\b[0-9a-f]{10}\b", " ".join([config.option.keyword, *config.args])))
    return [task for number, task in enumerate(tasks) if not limit or number < limit or task.id in named]


def settings_of(
    config: pytest.Config, bench: Bench, agent: Agent, *, title_only: bool, tasks_edited: bool
) -> dict[str, object]:
    """All that could change a trial, but for the agent files."""
    # Defaults are left out, so that a setting added in a later release does not orphan stored trials.
    changed = changed_settings(bench)
    extras = {
        "agent": fingerprint.of_agent(agent, bench.agent),
        "hooks": fingerprint.of_plugins(config, fingerprint.SET_UP),
        "title_only": title_only,
        # Filtering and reordering tasks changes no trial. Editing them does.
        "task_edits": tasks_edited and fingerprint.of_plugins(config, [fingerprint.TASKS_HOOK]),
    }
    return {key: changed[key] for key in changed.keys() - _NOT_SET_UP} | {k: v for k, v in extras.items() if v}


def choose_arm(store: Store, variant: str, settings: dict[str, object], harness: AgentFiles, *, fresh: bool) -> Arm:
    """With the stored revision of this very set-up, or a new one."""
    arm = Arm.of(variant, settings, harness, salt=secrets.token_hex(8) if fresh else "")
    same = [each for each in store.revisions() if each.variant == variant and each.setup == arm.revision.setup]
    return replace(arm, revision=same[-1]) if same and not fresh else arm


def scripts_of(agent: Agent) -> dict[str, tuple[str, bytes]]:
    scripts = agent.scripts if isinstance(agent, CommandAgent) else {}
    return {word: (str(path), path.read_bytes()) for word, path in scripts.items()}


def other_checkouts(git: Git) -> list[str]:
    """Besides the checkout, these hold the history too."""
    lines = git.text("worktree", "list", "--porcelain").splitlines()
    worktrees = [line.removeprefix("worktree ") for line in lines if line.startswith("worktree ")]
    return [*worktrees, git.text("rev-parse", "--path-format=absolute", "--git-common-dir")]
