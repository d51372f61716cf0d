"""``autogpt bench export``."""

import sys
from collections.abc import Iterator
from pathlib import Path

import click

from pytest_autogpt.analysis.selection import select
from pytest_autogpt.cli.common import opened, repo_option, say
from pytest_autogpt.core.errors import AutogptError
from pytest_autogpt.core.text import count
from pytest_autogpt.export.harbor import write_harbor
from pytest_autogpt.export.swebench import write_swebench
from pytest_autogpt.export.tasks import ExportedTask, check_exportable, exported
from pytest_autogpt.tasks.overlaps import with_duplicates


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
        check_exportable(here.config.bench.test_cmd)
        found = here.tasks()[0]
        stored = with_duplicates(found, here.store.verifications(here.config.bench).newest())
        valid = [task for task in found if task.id in stored and stored[task.id].valid]
        if kind == "swebench" and (made := [task for task in valid if task.recipe]):
            say([f"Left out {count(len(made), 'task')} from today's code, which only harbor can hold."])
            valid = [task for task in valid if not task.recipe]
        if not valid:
            raise AutogptError("There is no valid task to export. Run `autogpt bench verify` first.")

        def tasks() -> Iterator[ExportedTask]:
            with click.progressbar(valid, label="Exporting", file=sys.stderr) as each:
                yield from (exported(here.git, here.config, task, stored[task.id]) for task in each)

        if kind == "harbor":
            written = write_harbor(out, tasks(), here.config.bench.timeout)
        else:
            written = write_swebench(
                out, tasks(), select(here.store, here.aliases()).shown if here.store.revisions() else [], here.store
            )
    say(f"Wrote {path}: {count(number, 'task')}" for path, number in written.items())
