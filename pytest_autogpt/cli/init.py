"""``autogpt init``."""

from collections.abc import Iterator, Sequence
from pathlib import Path

import click

from pytest_autogpt.agents.claude import shell
from pytest_autogpt.checks.discovery import SuggestedCheck
from pytest_autogpt.cli.common import repo_option, say
from pytest_autogpt.core.config import Config, config_path
from pytest_autogpt.core.config_file import load_config
from pytest_autogpt.core.git import open_repository
from pytest_autogpt.core.text import count
from pytest_autogpt.run import first_config


@click.command()
@repo_option
def init(repo: Path) -> None:
    """Write .autogpt/config.toml, with the checks that the project already has.

    Recognises Python, Django, JavaScript, Go, Rust, Maven and Gradle projects; their linters, formatters and type
    checkers; and a changelog habit. A config that exists gets the test commands that it lacks, and checks are only
    suggested. Commit the config; run data is ignored by git.
    """
    git = open_repository(repo.absolute())
    path = config_path(git.path)
    checks = first_config.find_checks(git)
    if not path.exists():
        first_config.write_config(git.path, checks)
        say([f"{path} is ready.", *_checks_written(checks)])
    elif added := first_config.add_test_commands(git.path):
        say([f"{path} is there already, and now has {' and '.join(added)}."])
    else:
        say([f"{path} is there already, and was left as it is."])
    config = load_config(git.path)
    say([f"Tests will run with: {config.bench.test_cmd}", *_suggestions(config, checks)])
    say(["Next: autogpt bench run --agent oracle --limit 10 -n auto, which checks your tasks at no cost"])


def _checks_written(checks: Sequence[SuggestedCheck]) -> Iterator[str]:
    if not checks:
        yield "Found no linter, formatter, type checker or changelog habit, so it has no checks."
        return
    yield f"Found {count(len(checks), 'check')}. The objective is a patch that passes the tests and these:"
    width = max(len(suggested.name) for suggested in checks)
    for suggested in checks:
        demand = suggested.check.run or f"a change to {' or '.join(suggested.check.changed)}"
        yield f"  {suggested.name:<{width}}  {demand}  ({suggested.why})"


def _suggestions(config: Config, checks: Sequence[SuggestedCheck]) -> Iterator[str]:
    if config.bench.agent == "claude-shell":
        yield "The agent is claude-shell: Claude Code with a sealed shell, so that it can run your tests."
    elif config.bench.agent == "claude" and shell.is_usable():
        yield shell.RECOMMENDATION
    if missing := first_config.not_in(config, checks):
        yield f"The project has {count(len(missing), 'check')} that the config lacks. To use them, add this at its end:"
        yield ""
        yield from map(first_config.as_toml, missing)
        if config.bench.objective == "tests":
            yield 'With objective = "accepted" under [bench], checks also decide between variants.'
        yield "`autogpt bench regrade` applies new checks to stored patches, and runs no agent."
