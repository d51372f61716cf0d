"""``autogpt bench merge``."""

from pathlib import Path

import click

from pytest_autogpt.cli.common import opened, repo_option, say
from pytest_autogpt.core.errors import AutogptError
from pytest_autogpt.core.git import Git
from pytest_autogpt.core.text import count
from pytest_autogpt.reports.terminal import describe_difference
from pytest_autogpt.store.counted import variant_histories
from pytest_autogpt.store.merge import merge_store
from pytest_autogpt.store.other import OtherStore


@click.command()
@click.argument("folders", nargs=-1, required=True, metavar="DIR...", type=click.Path(path_type=Path))
@repo_option
def merge(repo: Path, folders: tuple[Path, ...]) -> None:
    """Take in the trials of other clones, such as CI shards or a teammate's.

    Each DIR is a clone's .autogpt folder, and is only read. A trial that is here already is not taken again.
    """
    with opened(repo) as here:
        others = [OtherStore(folder, here.git.path) for folder in folders]
        for other in others:
            _check_same_history(here.git, other)
        for other in others:
            new = merge_store(here.store, other)
            say([f"{other.folder}: {count(new, 'new trial')}, {len(other.trials) - new} here already."])
        histories = variant_histories(here.store)
    for name in sorted({stored.revision.variant for other in others for stored in other.revisions}):
        history = histories[name]
        if len(history) > 1:
            why = describe_difference(history[-1], history[-2])
            apart = f"{name} has {len(history)} revisions, which are not pooled ({why})."
            say([f"{apart} Reports use the one that ran last."])
    say(["Next: autogpt bench report"])


def _check_same_history(git: Git, other: OtherStore) -> None:
    """Refuse another repository's store. A shallow clone, as CI makes to gather results, cannot tell."""
    commits = {stored.task.commit for stored in other.trials}
    if commits and not git.sizes(commits) and git.text("rev-parse", "--is-shallow-repository") != "true":
        raise AutogptError(
            f"None of the tasks in {other.folder} is a commit of this repository, so nothing was merged. "
            "If it is a clone of the same one, run `git fetch` first."
        )
