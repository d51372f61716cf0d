"""``autogpt bench report``, ``show`` and ``export``."""

import sys
from collections.abc import Iterator
from pathlib import Path

import click

from pytest_autogpt.cli.common import Opened, find_task, json_option, opened, repo_option, say, say_json
from pytest_autogpt.errors import AutogptError
from pytest_autogpt.export import write_harbor, write_swebench
from pytest_autogpt.mining import load_sources, real_fixes
from pytest_autogpt.model import Verification
from pytest_autogpt.reports.markdown import render_markdown
from pytest_autogpt.reports.report import Report, Selection, build_report, select
from pytest_autogpt.reports.show import show_task
from pytest_autogpt.reports.terminal import render_report
from pytest_autogpt.reports.text import count
from pytest_autogpt.skills.library import Library
from pytest_autogpt.trial import Case, Host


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
    """Say whether a change helped, and what it cost.

    Variants are compared with the baseline, task by task, on the tasks that they all have. With no
    names, every variant is shown but the dry runs `oracle` and `noop`.
    """
    if as_json and markdown:
        raise click.UsageError("Choose one of --json and --markdown.")
    with opened(repo) as here:
        selection = select(here.store, variants, baseline)
        built = build_report(selection, here.store, here.config.bench)
        if html:
            _write_html(html, built, selection, here)
        if as_json:
            say_json(built)
        else:
            say(render_markdown(built, selection, here.store.all_tasks()) if markdown else render_report(built))
    if html:
        click.echo(f"\nWrote {html}", err=True)
    if fail_on:
        _gate(built)


def _write_html(path: Path, built: Report, selection: Selection, here: Opened) -> None:
    from pytest_autogpt.reports.html import render_html

    tried = {task for each in selection.shown for task in (*each.scored, *each.errored)}
    tasks = sorted((t for t in here.store.all_tasks().values() if t.id in tried), key=lambda t: t.date, reverse=True)
    page = render_html(
        built,
        selection,
        here.store,
        project=here.git.path.name,
        library=Library(here.git.path).preview_edits(),
        tasks=tasks,
        verifications=here.store.verifications(here.config.bench),
        fixes=real_fixes(here.git, tasks),
    )
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(page, "utf-8")


def _gate(built: Report) -> None:
    if worse := [each for each in built.comparisons if each.verdict == "worse"]:
        raise AutogptError(f"{worse[0].variant} is proven worse than {worse[0].baseline}.")
    # A gate that passes when the agent was down would guard nothing.
    if len(built.comparisons) < max(1, len(built.variants) - 1):
        raise AutogptError("--fail-on needs a baseline and other variants, all with scored tasks in common.")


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
        shown = select(store, variants).shown if variants or store.revisions() else []
        trials = [trial for each in shown for trial in each.of(task.id)]
        found = store.verifications(here.config.bench).get(task.id)
        say(show_task(task, found, real_fixes(here.git, [task])[task.id], trials, store))


@click.command()
@click.option("--format", "kind", type=click.Choice(["swebench", "harbor"]), required=True)
@click.option("--out", type=click.Path(path_type=Path), required=True, help="A .jsonl file, or for harbor a folder.")
@repo_option
def export(repo: Path, kind: str, out: Path) -> None:
    """Write the valid tasks in another benchmark's format.

    swebench writes instances to --out, and each variant's predictions beside it. harbor writes a folder
    for each task.
    """
    with opened(repo) as here:
        if here.config.bench.runner != "pytest":
            raise AutogptError("Exports run their tests with pytest, and test_cmd does not.")
        stored = here.store.verifications(here.config.bench)
        valid = [task for task in here.tasks()[0] if task.id in stored and stored[task.id].valid]
        if not valid:
            raise AutogptError("There is no valid task to export. Run `autogpt bench verify` first.")

        def cases() -> Iterator[tuple[Case, Verification]]:
            host = Host(repository=here.git.path, config=here.config)
            with click.progressbar(valid, label="Exporting", file=sys.stderr) as each:
                yield from ((Case(host, task, load_sources(here.git, task)), stored[task.id]) for task in each)

        if kind == "harbor":
            written = write_harbor(out, cases())
        else:
            written = write_swebench(
                out, cases(), select(here.store).shown if here.store.revisions() else [], here.store
            )
    say(f"Wrote {path}: {count(number, 'task')}" for path, number in written.items())
