"""``autogpt validate``."""

from pathlib import Path
from typing import Any

import click

from pytest_autogpt.cli.common import repo_option, workers_option
from pytest_autogpt.cli.evolving import agent_options, evolving
from pytest_autogpt.core.errors import AutogptError
from pytest_autogpt.evolution import validation
from pytest_autogpt.run.request import RunOptions


@click.command()
@click.argument("name")
@click.option("--remove", is_flag=True, help="Test the version in production, even if there is a newer one.")
@agent_options
@workers_option
@repo_option
def validate(repo: Path, workers: str | None, name: str, remove: bool, **given: Any) -> None:
    """Test a skill on the held-out tasks, against your agent files without it.

    It stops as soon as it has decided, or could no longer prove a gain. If it is cut off, run it again to go on. A
    skill in production is tested by taking it out. Your agent files are not touched.
    """
    with evolving(repo, workers, RunOptions(**given)) as context:
        entry = context.library.readable_entry(name)
        if remove and not entry.in_production:
            raise AutogptError(f"`{name}` is not in production, so it cannot be taken out. Drop --remove.")
        version = entry.current
        if entry.pending and entry.pending.state != "deprecated" and not remove:
            version = entry.pending
        validation.validate(context, version)
