"""Reading pytest's options and hooks into the parts of a plan."""

import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import get_args

import pytest

from pytest_autogpt.agents.base import Agent
from pytest_autogpt.agents.command import CommandAgent
from pytest_autogpt.agents.registry import agent_named
from pytest_autogpt.checks.checker import CheckFunction
from pytest_autogpt.checks.judge import set_up_judge
from pytest_autogpt.core.checks import NAME
from pytest_autogpt.core.config import Bench, Config, Variant
from pytest_autogpt.core.errors import AutogptError
from pytest_autogpt.core.git import Git
from pytest_autogpt.core.options import DEFAULT_LIMIT, PREFIX
from pytest_autogpt.core.records import AgentFilesMode, Task
from pytest_autogpt.core.repeated import ONE_VALUE, check_repeats
from pytest_autogpt.run.plan import JudgeSetUp
from pytest_autogpt.run.variants import Request, ResolvedVariant, requests_named
from pytest_autogpt.store.revisions import SetUpKeys


def with_options(settings: Config, config: pytest.Config) -> Config:
    """Return the config with the options that hold for every variant laid over it."""
    option = config.option
    given = {
        "timeout": option.autogpt_timeout,
        "budget": option.autogpt_budget,
        "trial_budget": option.autogpt_trial_budget,
        "sandbox": option.autogpt_sandbox or None,
    }
    return replace(settings, bench=replace(settings.bench, **{k: v for k, v in given.items() if v is not None}))


def variant_options(config: pytest.Config) -> Variant:
    option = config.option
    return Variant(
        agent=option.autogpt_agent,
        model=option.autogpt_model,
        effort=option.autogpt_effort,
        agent_args=option.autogpt_agent_arg and tuple(option.autogpt_agent_arg),
        agent_files=option.autogpt_agent_files,
        without=tuple(option.autogpt_without or ()),
        overlay=option.autogpt_overlay,
    )


def requests_of(config: pytest.Config, settings: Config, root: Path) -> list[Request]:
    name: str | None = config.option.autogpt_variant
    if name is None or not ("," in name or name in settings.variants):
        return [Request(name=name)]
    return requests_named([each.strip() for each in name.split(",")], settings, root)


def check_repeated_options(config: pytest.Config) -> list[str]:
    """Return a warning for each option that the command line repeats. It may still override one from `addopts`."""
    args = config.invocation_params.args
    given = [(*arg.split("=", 1), following)[:2] for arg, following in zip(args, [*args[1:], ""], strict=False)]
    flags = (PREFIX + name for name in ONE_VALUE)
    return list(filter(None, (check_repeats(flag, (v for option, v in given if option == flag)) for flag in flags)))


def misleading_options(options: Variant, variants: Sequence[ResolvedVariant]) -> Iterator[str]:
    for each in variants:
        for key in ("model", "effort"):
            if getattr(options, key) and not getattr(each.config.bench, key):
                yield f"--{key} does not reach {each.name}, which has an agent of its own. Give it one in the config."
        if each.name in get_args(AgentFilesMode) and each.name != each.files.mode:
            yield f"{each.name} is only a name here. Its agent files are `{each.files.mode}`: see --agent-files."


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


def edit_tasks(config: pytest.Config, mined: list[Task]) -> list[Task]:
    """Return the tasks as the user's hooks leave them."""
    if not mined:
        raise AutogptError("Every task is excluded in .autogpt/tasks.toml. Take some out of that file.")
    tasks = list(mined)
    config.hook.pytest_autogpt_modify_tasks(config=config, tasks=tasks)
    if not tasks:
        raise AutogptError(f"pytest_autogpt_modify_tasks left none of the {len(mined)} tasks. Loosen that filter.")
    return tasks


def limit_tasks(config: pytest.Config, tasks: list[Task], *, for_each_source: bool = False) -> list[Task]:
    """Return the first tasks. One change from two sources counts once, since only one of its tasks will be run."""
    limit = DEFAULT_LIMIT if config.option.autogpt_limit is None else config.option.autogpt_limit
    # A task that is asked for by its id is run, however old.
    named = set(re.findall(r"\b[0-9a-f]{10}\b", " ".join([config.option.keyword, *config.args])))
    counts, sources, chosen = Counter[str](), dict[str, str](), []
    for task in tasks:
        group = task.source if for_each_source else ""
        if sources.get(task.change, task.source) != task.source:
            chosen.append(task)
        elif not limit or counts[group] < limit or task.id in named:
            counts[group] += 1
            sources[task.change] = task.source
            chosen.append(task)
    return chosen


def unused_sources(tasks: Sequence[Task], chosen: Sequence[Task]) -> Iterator[str]:
    for source in sorted({task.source for task in tasks} - {task.source for task in chosen}):
        yield f"The limit leaves out every task of the source {source}. Raise it, or list that source earlier."


def scripts_of(agent: Agent) -> dict[str, tuple[str, bytes]]:
    scripts = agent.scripts if isinstance(agent, CommandAgent) else {}
    return {word: (str(path), path.read_bytes()) for word, path in scripts.items()}


def set_up_keys(
    config: pytest.Config, bench: Bench, agent: Agent, *, title_only: bool = False, tasks_edited: bool = False
) -> SetUpKeys:
    plugins = config.pluginmanager.get_plugins()
    return SetUpKeys.of(bench, agent, plugins, title_only=title_only, tasks_edited=tasks_edited)
