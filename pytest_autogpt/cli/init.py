"""``autogpt init``."""

import shutil
from collections.abc import Iterator
from pathlib import Path

import click

from pytest_autogpt.agents.claude import shell
from pytest_autogpt.agents.registry import agent_named
from pytest_autogpt.agents.sealed import CliPreset
from pytest_autogpt.checks.discovery.suggestions import Suggestions
from pytest_autogpt.cli.common import Opened, opened, repo_option, say
from pytest_autogpt.cli.newest_tasks import verify_newest
from pytest_autogpt.core.config import FOLDER, Config, config_path
from pytest_autogpt.core.config_file import load_config
from pytest_autogpt.core.errors import AutogptError
from pytest_autogpt.core.git import open_repository
from pytest_autogpt.core.options import DEFAULT_LIMIT
from pytest_autogpt.core.text import count, one_line
from pytest_autogpt.reports.first_look import describe_agent_files
from pytest_autogpt.reports.tasks import CHECK_THE_TASKS
from pytest_autogpt.run import first_config
from pytest_autogpt.run.mining import must_make_tasks
from pytest_autogpt.run.project_checks import describe_demand, find_checks
from pytest_autogpt.runtime.container.offers import LOST_TO_THE_MACHINE, offer_image, unused_image
from pytest_autogpt.tasks.funnel import more_sources


@click.command()
@repo_option
def init(repo: Path) -> None:
    """Write .autogpt/config.toml, with the checks that the project already has.

    Recognises Python, Django, JavaScript, Go, Rust, Maven and Gradle projects. It tries the project's own lint
    commands on its newest real fixes, sealed, and keeps those that pass. A config that exists gets the test commands
    that it lacks, and checks are only suggested. Commit the config; run data is ignored by git.
    """
    git = open_repository(repo.absolute())
    path = config_path(git.path)
    if not path.exists():
        suggestions = find_checks(git, first_config.detected_config(git.path), lambda text: say([text]))
        first_config.write_config(git.path, suggestions.checks)
        say([f"{path} is ready.", *_checks_written(suggestions)])
        config = load_config(git.path)
    else:
        if added := first_config.add_test_commands(git.path):
            say([f"{path} is there already, and now has {' and '.join(added)}."])
        else:
            say([f"{path} is there already, and was left as it is."])
        config = load_config(git.path)
        suggestions = find_checks(git, config, lambda text: say([text]))
        if suggestions.checks:
            say(_checks_lacking(config, suggestions))
    say([*first_config.describe_left_out(suggestions), f"Tests will run with: {config.bench.test_cmd}"])
    if git.text("ls-files", "--others", "--ignored", "--exclude-standard", "--", str(path)):
        say([f"git ignores the config. To commit it, run `git add --force {FOLDER}/config.toml`."])
    with opened(repo) as here:
        if unused_image(git.path, config.bench):
            _try_without_the_image(here)
        say(["", *_tasks(here)])
        say([*_agent(here), "", f"Next: {CHECK_THE_TASKS}"])


def _tasks(here: Opened) -> Iterator[str]:
    if must_make_tasks(here.store, here.config, None):
        return
    try:
        tasks, _ = here.tasks()
    except AutogptError as error:
        yield str(error)
        return
    yield f"The project has {count(len(tasks), 'task')}: changes with a known answer, and tests that check it."
    if len(tasks) < DEFAULT_LIMIT and (remedy := more_sources(here.config.bench.sources)):
        yield remedy


def _agent(here: Opened) -> Iterator[str]:
    name = here.config.bench.agent
    try:
        agent = agent_named(name, here.config)
    except AutogptError:
        # It may be one that a hook makes, which `autogpt doctor` describes.
        return
    if isinstance(agent, CliPreset):
        if agent.has_working_shell():
            yield f"The agent is {name}. It has a sealed shell, so that it can run your tests."
        elif not shutil.which(agent.PROGRAM):
            yield f"The agent is {name}, which is not installed. The free steps need none, and `agent` names another."
        elif name == "claude" and shell.ClaudeShell.has_working_shell():
            yield shell.RECOMMENDATION
    yield from describe_agent_files(here.git, agent, here.config)


def _try_without_the_image(here: Opened) -> None:
    say(["The project has an image. Trying whether its tests run without it."])
    try:
        tried = verify_newest(here)
        offer = offer_image(here.git.path, here.config.bench, tried)
    except AutogptError as error:
        say([f"They could not be tried: {error}"])
        return
    if offer:
        evidence = next(verification.evidence for verification in tried if verification.reason in LOST_TO_THE_MACHINE)
        say([f"They fail here: {evidence}", *offer])
    else:
        say(["They run here, so no image is needed."])


def _checks_written(suggestions: Suggestions) -> Iterator[str]:
    checks = suggestions.checks
    if not checks:
        yield "Found no lint command or changelog habit that real fixes pass, so it has no checks."
        return
    yield f"Found {count(len(checks), 'check')}. The objective is a patch that passes the tests and these:"
    width = max(len(suggested.name) for suggested in checks)
    for suggested in checks:
        yield f"  {suggested.name:<{width}}  {one_line(describe_demand(suggested), 100)}  ({suggested.why})"


def _checks_lacking(config: Config, suggestions: Suggestions) -> Iterator[str]:
    yield f"The project has {count(len(suggestions.checks), 'check')} that the config lacks. Add this at its end:"
    yield ""
    yield from map(first_config.as_toml, suggestions.checks)
    if config.bench.objective == "tests":
        yield 'With objective = "accepted" under [bench], checks also decide between variants.'
    yield "`autogpt bench regrade` applies new checks to stored patches, and runs no agent."
