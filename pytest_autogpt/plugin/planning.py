"""Reading pytest's options and hooks into the parts of a plan."""

import re
from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from pathlib import Path

import pytest

from pytest_autogpt.agents.base import Agent
from pytest_autogpt.agents.command import CommandAgent
from pytest_autogpt.agents.files import AgentFiles
from pytest_autogpt.agents.registry import agent_named
from pytest_autogpt.core.checks import NAME
from pytest_autogpt.core.config import Bench, Config
from pytest_autogpt.core.errors import AutogptError
from pytest_autogpt.core.git import Git
from pytest_autogpt.core.options import DEFAULT_LIMIT
from pytest_autogpt.core.records import Task
from pytest_autogpt.engine.checks.checker import CheckFunction
from pytest_autogpt.engine.checks.judge import set_up_judge
from pytest_autogpt.engine.plan import JudgeSetUp
from pytest_autogpt.engine.revisions import SetUpKeys

LONGEST_NAME = 100


def with_options(settings: Config, config: pytest.Config) -> Config:
    """Return the config with the command line laid over it."""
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


def hook_checks(config: pytest.Config, settings: Config) -> dict[str, CheckFunction]:
    checks: dict[str, CheckFunction] = {}
    for given in reversed(config.hook.pytest_autogpt_checks(config=config)):
        if not (isinstance(given, Mapping) and all(map(callable, given.values()))):
            raise AutogptError(f"pytest_autogpt_checks returned {given!r}. Return a dict of functions, by name.")
        for name in given:
            if name in checks or name in settings.checks or not re.fullmatch(NAME, str(name)):
                raise AutogptError(
                    f"pytest_autogpt_checks cannot name a check {name!r}. "
                    "Use up to 60 letters, digits and . - _, and a name that no other check has."
                )
        checks |= given
    return checks


def set_up_judges(config: pytest.Config, settings: Config, git: Git) -> dict[str, JudgeSetUp]:
    judges = {}
    for name, check in settings.checks.items():
        try:
            if check.ask:
                judges[name] = set_up_judge(check, settings, partial(find_agent, config), git)
        except AutogptError as error:
            raise AutogptError(f"The judge of the check {name} cannot start. {error}") from None
    return judges


def labels(config: pytest.Config, agent: Agent, bench: Bench) -> dict[str, str]:
    return {"agent": _asked_as(agent, bench), "overlay": config.option.autogpt_overlay or ""}


def _asked_as(agent: Agent, bench: Bench) -> str:
    """A command may hold a key, so reports show only its name."""
    return agent.name if "{prompt" in bench.agent else bench.agent


def variant_name(config: pytest.Config, agent: Agent, bench: Bench, files: AgentFiles) -> str:
    name: str | None = config.option.autogpt_variant
    if name is None:
        overlay = config.option.autogpt_overlay
        parts = [_asked_as(agent, bench), bench.model, bench.effort, "" if files.mode == "history" else files.mode]
        parts += [
            *(f"without-{Path(path).name}" for path in files.without),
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


def edit_tasks(config: pytest.Config, mined: list[Task]) -> list[Task]:
    """Return the tasks as the user's hooks leave them."""
    tasks = list(mined)
    config.hook.pytest_autogpt_modify_tasks(config=config, tasks=tasks)
    if not tasks:
        raise AutogptError(f"pytest_autogpt_modify_tasks left none of the {len(mined)} tasks. Loosen that filter.")
    return tasks


def limit_tasks(config: pytest.Config, tasks: list[Task]) -> list[Task]:
    limit = DEFAULT_LIMIT if config.option.autogpt_limit is None else config.option.autogpt_limit
    # A task that is asked for by its id is run, however old.
    named = set(re.findall(r"\b[0-9a-f]{10}\b", " ".join([config.option.keyword, *config.args])))
    return [task for number, task in enumerate(tasks) if not limit or number < limit or task.id in named]


def scripts_of(agent: Agent) -> dict[str, tuple[str, bytes]]:
    scripts = agent.scripts if isinstance(agent, CommandAgent) else {}
    return {word: (str(path), path.read_bytes()) for word, path in scripts.items()}


def set_up_keys(
    config: pytest.Config, bench: Bench, agent: Agent, *, title_only: bool = False, tasks_edited: bool = False
) -> SetUpKeys:
    plugins = config.pluginmanager.get_plugins()
    return SetUpKeys.of(bench, agent, plugins, title_only=title_only, tasks_edited=tasks_edited)
