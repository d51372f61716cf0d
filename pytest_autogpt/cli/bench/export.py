"""``autogpt bench export``."""

import sys
from collections.abc import Iterator, Sequence
from pathlib import Path

import click

from pytest_autogpt.analysis.outcomes import Outcomes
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
        tasks, _ = here.tasks()
        newest = here.store.verifications(here.config.bench).newest()
        verifications = with_duplicates(tasks, newest)
        valid = [task for task in tasks if task.id in verifications and verifications[task.id].valid]
        if not valid:
            raise AutogptError("There is no valid task to export. Run `autogpt bench verify` first.")

        def exported_tasks() -> Iterator[ExportedTask]:
            with click.progressbar(valid, label="Exporting", file=sys.stderr) as progress:
                for task in progress:
                    yield exported(here.git, here.config, task, verifications[task.id])

        if kind == "harbor":
            result = write_harbor(out, exported_tasks(), here.config.bench.timeout)
        else:
            variants: Sequence[Outcomes] = []
            if here.store.revisions():
                variants = select(here.store, here.aliases()).shown
            result = write_swebench(out, exported_tasks(), variants, here.store)
    say(f"Left out {name}: {reason}." for name, reason in result.left_out.items())
    if not result.written[out]:
        raise AutogptError(f"The format {kind} can hold none of the valid tasks, for the reasons above.")
    say(f"Wrote {path}: {count(number, 'task')}" for path, number in result.written.items())
