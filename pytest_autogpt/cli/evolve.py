"""``autogpt evolve``."""

import os
import shlex
from pathlib import Path
from typing import Any

import click

from pytest_autogpt.cli.common import repo_option, workers_option
from pytest_autogpt.cli.evolving import agent_options, evolving, learner_options, set_up_learner, spent
from pytest_autogpt.core.config import FOLDER
from pytest_autogpt.core.files import write_whole
from pytest_autogpt.core.git import open_repository
from pytest_autogpt.evolution import summary
from pytest_autogpt.evolution.arms import OutOfMoneyError
from pytest_autogpt.evolution.branch import Branch
from pytest_autogpt.evolution.context import EvolutionContext
from pytest_autogpt.evolution.lifecycle import Destination, in_checkout
from pytest_autogpt.evolution.loop import Evolution
from pytest_autogpt.run.request import RunOptions

SUMMARY = "summary.md"


@click.command()
@agent_options
@learner_options
@click.option("--rounds", type=click.IntRange(1), default=1, show_default=True, help="How often to learn and test.")
@click.option("--promote", is_flag=True, help="Write proven skills to your agent files, and take harmful ones out.")
@click.option(
    "--branch", "branch_name", metavar="NAME", help="Commit those changes to a new branch, not to the checkout."
)
@click.option("--retest", is_flag=True, help="Also test your own skills, which autogpt did not write.")
@click.option(
    "--summary",
    "summary_file",
    type=click.Path(dir_okay=False, writable=True, path_type=Path),
    help=f"Where to write a summary for a pull request. Default: {FOLDER}/data/{SUMMARY}.",
)
@workers_option
@repo_option
def evolve(
    repo: Path,
    workers: str | None,
    learner: str | None,
    learner_model: str | None,
    rounds: int,
    promote: bool,
    branch_name: str | None,
    retest: bool,
    summary_file: Path | None,
    **given: Any,
) -> None:
    """Learn skills from new trials, test them, and keep what is proven.

    It first says how many trials it may run, and keeps to that. One budget covers every round and the learner. With
    nothing new to learn from it spends nothing, so it can run every night.
    """
    if promote and branch_name is not None:
        raise click.UsageError("Choose one of --promote, which changes the checkout, and --branch, which does not.")
    destination: Destination | None = in_checkout if promote else None
    branch = None
    if branch_name is not None:
        branch = Branch(open_repository(repo.absolute()), branch_name)
        destination = branch.apply
    with evolving(repo, workers, RunOptions(**given)) as context:
        chosen_learner = set_up_learner(context, learner, learner_model)
        evolution = Evolution(context, chosen_learner, destination=destination, retests_own=retest)
        pause = None
        try:
            evolution.run(rounds)
        except OutOfMoneyError as error:
            pause = error
        fates = evolution.fates()
        _sum_up(context, fates, summary_file, is_paused=pause is not None)
        if branch:
            _commit(context, branch, fates, is_paused=pause is not None)
        if pause:
            raise pause


def _commit(context: EvolutionContext, branch: Branch, fates: list[summary.Fate], *, is_paused: bool) -> None:
    if not branch.has_changes:
        context.say("Nothing is proven yet, so no branch was made.")
        return
    paths = branch.commit(context.library, summary.for_commit(fates))
    context.say(f"Committed to the new branch {branch.name}: {', '.join(paths)}")
    context.say(f"Next: git show {shlex.quote(branch.name)}, and then push it for review")
    if copies := [path for path in paths if path.startswith(f"{FOLDER}/skills/")]:
        stash = shlex.join(["git", "stash", "--include-untracked", "--", *copies])
        context.say(f"Your checkout has some of the same changes. Before you merge or pull them, run: {stash}")
    if is_paused:
        context.say("To go on before it is merged, give --branch another name.")


def _sum_up(context: EvolutionContext, fates: list[summary.Fate], file: Path | None, *, is_paused: bool) -> None:
    if fates:
        for line in ["", "What became of each skill:", *summary.for_terminal(fates), ""]:
            context.say(line)
    if file is None and fates and not context.is_dry_run:
        file = context.store.folder / SUMMARY
    if file:
        lines = summary.for_pull_request(fates, f"The last command spent {spent(context)}.", is_paused=is_paused)
        write_whole(file, "\n".join(lines).encode(errors="replace") + b"\n")
        context.say(f"A summary for a pull request is in {os.path.relpath(file)}")
