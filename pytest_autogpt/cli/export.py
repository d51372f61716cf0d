"""``autogpt bench export``."""

import sys
from collections.abc import Iterator
from pathlib import Path

import click

from pytest_autogpt.cli.common import opened, repo_option, say
from pytest_autogpt.core.errors import AutogptError
from pytest_autogpt.core.records import Verification
from pytest_autogpt.core.text import count
from pytest_autogpt.export import write_harbor, write_swebench
from pytest_autogpt.reports.report import select
from pytest_autogpt.tasks.context import TaskContext, WorkerContext
from pytest_autogpt.tasks.history.files import load_sources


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

        def cases() -> Iterator[tuple[TaskContext, Verification]]:
            host = WorkerContext.at(here.git, here.config)
            with click.progressbar(valid, label="Exporting", file=sys.stderr) as each:
                yield from ((TaskContext(host, task, load_sources(here.git, task)), stored[task.id]) for task in each)

        if kind == "harbor":
            written = write_harbor(out, cases())
        else:
            written = write_swebench(
                out, cases(), select(here.store).shown if here.store.revisions() else [], here.store
            )
    say(f"Wrote {path}: {count(number, 'task')}" for path, number in written.items())
