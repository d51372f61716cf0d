"""``autogpt bench show``."""

from pathlib import Path

import click

from pytest_autogpt.analysis.selection import select
from pytest_autogpt.cli.common import find_task, opened, repo_option, say
from pytest_autogpt.reports.show import show_task
from pytest_autogpt.tasks.registry import real_fixes


@click.command()
@click.argument("name", metavar="TASK")
@click.option("--variant", "variants", metavar="NAME", multiple=True, help="Show only this variant. Repeatable.")
@repo_option
def show(repo: Path, name: str, variants: tuple[str, ...]) -> None:
    """Look inside one task: its prompt, tests and real fix, and what each variant did.

    TASK is its id, or the start of one.
    """
    with opened(repo) as here:
        store = here.store
        task = find_task(here.known_tasks().values() or here.tasks()[0], name)
        # A task that no longer counts still has its trials.
        aliases = {old: new for old, new in here.aliases().items() if new}
        trials = []
        if variants or store.revisions():
            for outcomes in select(store, aliases, variants).shown:
                trials += [(outcomes.name, trial) for trial in outcomes.of(aliases.get(task.id, task.id))]
        verification = store.verifications(here.config.bench).newest().get(task.id)
        real_fix = real_fixes(here.git, [task], whole=True)[task.id]
        say(show_task(task, verification, real_fix, trials, store))
