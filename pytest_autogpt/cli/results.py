"""``autogpt bench report``, ``show`` and ``merge``."""

from pathlib import Path

import click

from pytest_autogpt.analysis.selection import Selection, select, variant_histories
from pytest_autogpt.cli.common import Opened, find_task, json_option, opened, repo_option, say, say_json
from pytest_autogpt.core.config import Config
from pytest_autogpt.core.errors import AutogptError
from pytest_autogpt.core.git import Git
from pytest_autogpt.core.serialization import making_many_records
from pytest_autogpt.core.text import count
from pytest_autogpt.evolution.report import effect_of, skill_rows, steps
from pytest_autogpt.evolution.skills.library import Library
from pytest_autogpt.reports.markdown import render_markdown
from pytest_autogpt.reports.recommendation import Recommendation
from pytest_autogpt.reports.report import Report, build_report
from pytest_autogpt.reports.show import show_task
from pytest_autogpt.reports.terminal import describe_difference, render_report
from pytest_autogpt.store.merge import merge_store
from pytest_autogpt.store.other import OtherStore
from pytest_autogpt.tasks.registry import real_fixes


@click.command()
@click.argument("variants", nargs=-1, metavar="[VARIANT]...")
@click.option(
    "--baseline", metavar="NAME", help="What the others are compared with. Default: `baseline`, else the oldest."
)
@json_option
@click.option("--markdown", is_flag=True, help="Print Markdown, for a job summary or a pull-request comment.")
@click.option("--html", type=click.Path(dir_okay=False, path_type=Path), help="Write a page with diffs and charts.")
@click.option(
    "--fail-on", type=click.Choice(["worse"]), help="Exit 1 if a variant is proven worse, or could not be compared."
)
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
    if as_json and markdown:
        raise click.UsageError("Choose one of --json and --markdown.")
    with opened(repo) as here, making_many_records():
        if html and not (variants or as_json or fail_on or here.store.revisions()) and Library(here.git.path).entries:
            # A fresh clone has the skills' history, and no trials.
            nothing = Selection(histories={}, shown=[], common=set())
            _write_html(html, Report(recommendation=Recommendation(variant=None, text="")), nothing, here)
            say([f"Wrote {html}, with the skills alone: no trials are stored."])
            return
        selection = select(here.store, here.aliases(), variants, baseline)
        built = build_report(selection, here.store, here.config)
        if html:
            _write_html(html, built, selection, here)
        if as_json:
            say_json(built)
        else:
            say(render_markdown(built, selection, here.store.all_tasks()) if markdown else render_report(built))
    if html:
        click.echo(f"\nWrote {html}", err=True)
    if fail_on:
        _gate(built, selection, here.config)


def _write_html(path: Path, built: Report, selection: Selection, here: Opened) -> None:
    from pytest_autogpt.reports.html import render_html

    tried = {task for each in selection.shown for task in (*each.scored, *each.errored)}
    tasks = sorted((t for t in here.store.all_tasks().values() if t.id in tried), key=lambda t: t.date, reverse=True)
    library = Library(here.git.path).preview_edits()
    page = render_html(
        built,
        selection,
        here.store,
        project=here.git.path.name,
        skills=[(row, effect_of(row), library.entries[row.name].current.skill) for row in skill_rows(library)],
        changes=[step for step in steps(library) if step.changes_agent_files],
        tasks=tasks,
        verifications=here.store.verifications(here.config.bench).newest(),
        fixes=real_fixes(here.git, tasks),
    )
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(page, "utf-8")


def _gate(built: Report, selection: Selection, config: Config) -> None:
    if worse := [
        each for each in built.comparisons if "worse" in (each.verdict, each.measures[built.objective].verdict)
    ]:
        raise AutogptError(f"{worse[0].variant} is proven worse than {worse[0].baseline}.")
    # A gate that passes when the agent was down would guard nothing.
    if len(built.comparisons) < max(1, len(built.variants) - 1):
        raise AutogptError("--fail-on needs a baseline and other variants, all with scored tasks in common.")
    wanted = config.bench.objective
    if wanted != built.objective and (built.checks or wanted != "accepted"):
        raise AutogptError(f"--fail-on needs the objective, {wanted}, for every variant.")
    is_unchecked = wanted == "accepted" and any(use.outdated for use in built.checks.values())
    if is_unchecked or any(selection.grading_differences()):
        raise AutogptError(
            "--fail-on needs variants that were graded alike. Run `autogpt bench regrade`, which runs no agent."
        )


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
        task = find_task(store.all_tasks().values() or here.tasks()[0], name)
        # A task that no longer counts still has its trials.
        aliases = {old: new for old, new in here.aliases().items() if new}
        shown = select(store, aliases, variants).shown if variants or store.revisions() else []
        trials = [trial for each in shown for trial in each.of(aliases.get(task.id, task.id))]
        found = store.verifications(here.config.bench).newest().get(task.id)
        say(show_task(task, found, real_fixes(here.git, [task])[task.id], trials, store))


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
