"""Noticing, before any money is spent, settings that an agent would ignore or must not be given."""

import re
from collections.abc import Iterator

from pytest_autogpt.agents.base import Agent
from pytest_autogpt.agents.files import AgentFiles, is_agent_file
from pytest_autogpt.core.config import Config
from pytest_autogpt.core.errors import AutogptError


def check_set_up(agent: Agent, config: Config, files: AgentFiles) -> Iterator[str]:
    """Refuse settings that would silently do nothing, and yield warnings about those that might."""
    bench, capabilities = config.bench, agent.declared_capabilities
    if bench.trial_budget and not capabilities.obeys_trial_budget:
        raise AutogptError(f"The agent {agent.name} has no cap for each trial. Drop trial_budget, and use timeout.")
    for argument in bench.agent_args:
        if capabilities.confining_arguments and re.match(capabilities.confining_arguments, argument):
            raise AutogptError(
                f"The argument {argument} would change how {agent.name} is confined, and could put the answer in its "
                "reach. Drop it, or give the whole command line as the agent."
            )
    yield from agent.review_config(config)
    if files.mode == "current" and not files.current:
        yield "The checkout has no agent files that git does not ignore, so `current` is the same as `none`."
    meant_for_it = [path for path in files.overlay if is_agent_file(path) or path.endswith("SKILL.md")]
    unread = [path for path in meant_for_it if not agent.reads(path)]
    if not any(map(agent.reads, files.overlay)):
        unread = list(files.overlay)
    if unread:
        yield f"{agent.name} will never load these files of the overlay: {', '.join(unread[:8])}."
