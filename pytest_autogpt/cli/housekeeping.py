"""``autogpt init`` and ``autogpt clean``."""

import shutil
from collections.abc import Iterator, Sequence
from pathlib import Path

import click

from pytest_autogpt.agents.claude import shell
from pytest_autogpt.agents.registry import agent_named
from pytest_autogpt.checks.discovery import Found
from pytest_autogpt.cli.common import opened, repo_option, say
from pytest_autogpt.core.config import Config, config_path, load_config
from pytest_autogpt.core.git import open_repository
from pytest_autogpt.core.text import count
from pytest_autogpt.core.workspace import workspaces_in_use
from pytest_autogpt.run import first_config
from pytest_autogpt.run.recovery import RecoveryStore, recover
from pytest_autogpt.runtime.python.uv import cache_root


@click.command()
@repo_option
def init(repo: Path) -> None:
    """Write .autogpt/config.toml, with the checks that the project already has.

    Recognises Python, Django, JavaScript, Go, Rust, Maven and Gradle projects; their linters, formatters and type
    checkers; and a changelog habit. A config that exists gets the test commands that it lacks, and checks are only
    suggested. Commit the config; run data is ignored by git.
    """
    git = open_repository(repo.absolute())
    root, path, found = git.path, config_path(git.path), first_config.find_checks(git)
    if path.exists():
        added = first_config.add_test_commands(root)
        say(
            [
                f"{path} is there already, "
                + (f"and now has {' and '.join(added)}." if added else "and was left as it is.")
            ]
        )
    else:
        first_config.write_config(root, found, prompts="full", agent="claude-shell" if shell.is_usable() else "claude")
        say([f"{path} is ready.", *_checks_written(found)])
    config = load_config(root)
    say([f"Tests will run with: {config.bench.test_cmd}", *_suggestions(config, found), "Next: autogpt doctor"])


def _checks_written(found: Sequence[Found]) -> Iterator[str]:
    if not found:
        yield "Found no linter, formatter, type checker or changelog habit, so it has no checks."
        return
    yield f"Found {count(len(found), 'check')}. The objective is a patch that passes the tests and these:"
    width = max(len(each.name) for each in found)
    for each in found:
        what = each.check.run or f"a change to {' or '.join(each.check.changed)}"
        yield f"  {each.name:<{width}}  {what}  ({each.why})"


def _suggestions(config: Config, found: Sequence[Found]) -> Iterator[str]:
    if config.bench.agent == "claude-shell":
        yield "The agent is claude-shell: Claude Code with a confined shell, so that it can run your tests."
    elif config.bench.agent == "claude" and shell.is_usable():
        yield shell.RECOMMENDATION
    if config.bench.prompts != "full":
        yield 'With prompts = "full" under [bench], prompts have their changelog entries, and new trials are paid for.'
    if new := first_config.not_in(config, found):
        yield from (
            f"The project has {count(len(new), 'check')} that the config lacks. To use them, add this at its end:",
            "",
        )
        yield from map(first_config.as_toml, new)
        if config.bench.objective == "tests":
            yield 'With objective = "accepted" under [bench], checks also decide between variants.'
        yield "`autogpt bench regrade` applies new checks to stored patches, and runs no agent."


@click.command()
@repo_option
def clean(repo: Path) -> None:
    """Remove cached environments, bytecode and leftover snapshots. Trials are never removed.

    Environments are shared by all your repositories, and are built again when a task needs one.
    """
    with opened(repo) as here:
        snapshots = recover(RecoveryStore(here.git, here.store), agent_named, remove_kept=True)
    if workspaces_in_use():
        say([f"Removed {count(snapshots, 'snapshot')}. A run is under way, so cached environments were left."])
        return
    environments = len(list(cache_root().glob("envs/*/")))
    for name in ("envs", "builds", "pythons", "tools", "installs", "bytecode"):
        shutil.rmtree(cache_root() / name, ignore_errors=True)
    say([f"Removed {count(snapshots, 'snapshot')} and {count(environments, 'cached environment')}."])
