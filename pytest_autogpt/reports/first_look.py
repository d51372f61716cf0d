"""What a team can be told of its agent files before anything is spent."""

from collections import Counter
from collections.abc import Iterator, Sequence

from pytest_autogpt.agents.base import Agent
from pytest_autogpt.agents.files.choice import split_name
from pytest_autogpt.agents.files.names import is_instruction_file
from pytest_autogpt.agents.files.parts import Part, parts_of
from pytest_autogpt.agents.files.reading import Checkout, read_agent_files
from pytest_autogpt.checks.rules.mentions import stale_mentions
from pytest_autogpt.core.checks import has_rule
from pytest_autogpt.core.config import Config
from pytest_autogpt.core.git import Git
from pytest_autogpt.core.text import count, first_few


def describe_agent_files(git: Git, agent: Agent, config: Config) -> Iterator[str]:
    parts = parts_of(agent, read_agent_files(git, "current"), Checkout(git))
    if not parts:
        yield f"The project has no agent files that {agent.name} loads, such as an AGENTS.md."
        return
    yield _tokens(parts)
    yield from describe_stale_mentions(git)
    if prose := [part for part in parts if part.is_prose]:
        rules = [check.says for check in config.checks.values() if check.says]
        unmeasured = [part for part in prose if not any(has_rule(part.text, rule) for rule in rules)]
        where = "In them"
        if len(unmeasured) < len(prose):
            where = f"In {len(unmeasured)} of their {len(prose)} parts"
        if unmeasured:
            yield f"{where}, no rule has a check of its own. Later, `autogpt rules` can pay an agent to propose some."


def describe_stale_mentions(git: Git) -> Iterator[str]:
    """List the paths and commands that the agent files name, and the project does not have."""
    given = read_agent_files(git, "current").given({})
    prose = {path: file for path, file in given.items() if path.endswith((".md", ".mdc")) or is_instruction_file(path)}
    if stale := stale_mentions(git, Checkout(git), prose):
        yield "The agent files name these, which the project does not have. Correct or cut them:"
        for path, names in stale.items():
            yield f"  {path}: {', '.join(names)}"


def _tokens(parts: Sequence[Part]) -> str:
    by_file = Counter[str]()
    for part in parts:
        by_file[split_name(part.name)[0]] += part.tokens
    largest = [f"{path} ({tokens:,})" for path, tokens in by_file.most_common()]
    return f"Your agent files add up to about {count(by_file.total(), 'token')} to a request: {first_few(largest, 3)}."
