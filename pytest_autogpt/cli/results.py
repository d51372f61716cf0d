"""``autogpt bench report``, ``show`` and ``merge``."""

from pathlib import Path

import click

from pytest_autogpt.analysis.selection import Selection, select, variant_histories
from pytest_autogpt.cli.answers import Outputs, answer, comparison_page, output_options, write_page
from pytest_autogpt.cli.common import find_task, opened, repo_option, say
from pytest_autogpt.core.errors import AutogptError
from pytest_autogpt.core.git import Git
from pytest_autogpt.core.serialization import making_many_records
from pytest_autogpt.core.text import count
from pytest_autogpt.evolution.skills.library import Library
from pytest_autogpt.reports.recommendation import Recommendation
from pytest_autogpt.reports.report import Report, build_report
from pytest_autogpt.reports.show import show_task
from pytest_autogpt.reports.terminal import describe_difference
from pytest_autogpt.store.merge import merge_store
from pytest_autogpt.store.other import OtherStore
from pytest_autogpt.tasks.registry import real_fixes


@click.command()
@click.argument("variants", nargs=-1, metavar="[VARIANT]...")
@click.option(
    "--baseline", metavar="NAME", help="What the others are compared with. Default: `baseline`, else the oldest."
)
@output_options
@repo_option
def report(
    repo: Path,
    variants: tuple[str, ...],
    baseline: str | None,
    as_json: bool,
    markdown: bool,
    html: Path | None,
    fail_on: str | None,
) -> None:
    """Say which variant to use, what it gains and what it may lose.

    Variants are compared with the baseline, task by task, on the tasks that they all have. With no
    names, every variant is shown but the archived ones and the dry runs `oracle` and `noop`.
    """
    outputs = Outputs(as_json, markdown, html, fail_on)
    with opened(repo) as here, making_many_records():
        if html and not (variants or as_json or fail_on or here.store.revisions()) and Library(here.git.path).entries:
            # A fresh clone has the skills' history, and no trials.
            nothing = Selection(histories={}, shown=[], common=set())
            page = comparison_page(Report(recommendation=Recommendation(variant=None, text="")), nothing, here)
            write_page(html, page, ", with the skills alone: no trials are stored.")
            return
        selection = select(here.store, here.aliases(), variants, baseline)
        answer(build_report(selection, here.store, here.config), selection, here, outputs)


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
        shown = select(store, aliases, variants).shown if variants or store.revisions() else []
        trials = [(each.name, trial) for each in shown for trial in each.of(aliases.get(task.id, task.id))]
        found = store.verifications(here.config.bench).newest().get(task.id)
        say(show_task(task, found, real_fixes(here.git, [task], whole=True)[task.id], trials, store))


@click.command()
@click.argument("folders", nargs=-1, required=True, metavar="DIR...", type=click.Path(path_type=Path))
@repo_option
def merge(repo: Path, folders: tuple[Path, ...]) -> None:
    """Take in the trials of other clones, such as CI shards or a teammate's.

    Each DIR is a clone's .autogpt folder, and is only read. A trial that is here already is not taken again.
    """
    with opened(repo) as here:
        sources = [OtherStore(folder) for folder in folders]
        for source in sources:
            _check_same_history(here.git, source)
        for source in sources:
            new = merge_store(here.store, source)
            say([f"{source.folder}: {count(new, 'new trial')}, {len(source.trials) - new} here already."])
        histories = variant_histories(here.store)
    for name in sorted({each.variant for source in sources for each in source.revisions}):
        if len(alike := histories[name]) > 1:
            why = describe_difference(alike[-1], alike[-2])
            say(
                [f"{name} has {len(alike)} revisions, which are not pooled ({why}). Reports use the one that ran last."]
            )
    say(["Next: autogpt bench report"])


def _check_same_history(git: Git, source: OtherStore) -> None:
    """Refuse another repository's store. A shallow clone, as CI makes to gather results, cannot tell."""
    commits = {stored.task.commit for stored in source.trials}
    if commits and not git.sizes(commits) and git.text("rev-parse", "--is-shallow-repository") != "true":
        raise AutogptError(
            f"None of the tasks in {source.folder} is a commit of this repository, so nothing was merged. "
            "If it is a clone of the same one, run `git fetch` first."
        )
