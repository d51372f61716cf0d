"""``autogpt skills``."""

import contextlib
from collections.abc import Iterator
from pathlib import Path

import click

from pytest_autogpt.cli.common import json_option, opened, repo_option, say, say_json
from pytest_autogpt.core.git import Git, open_repository
from pytest_autogpt.evolution import admission, agent_files, lifecycle
from pytest_autogpt.evolution import report as reports
from pytest_autogpt.evolution.skills.format import departures, read_skill
from pytest_autogpt.evolution.skills.library import Library


@click.group()
def skills() -> None:
    """List skills, and move them in and out of your agent files.

    A skill goes from candidate to validated to production, or to deprecated. Every change is recorded
    in .autogpt/history, which is meant to be committed. None of these commands costs money.
    """


@skills.command("list")
@json_option
@repo_option
def list_skills(repo: Path, as_json: bool) -> None:
    """List each skill with its state and measured effect, the project's own too."""
    git = open_repository(repo.absolute())
    library = lifecycle.open_for_reading(git)
    rows = reports.skill_rows(library)
    if as_json:
        say_json(rows)
    elif rows:
        say([*reports.table(list(library.entries.values())), *lifecycle.next_steps(git, library)])
    else:
        say(["There are no skills yet. `autogpt learn` writes some, and `autogpt skills add DIR` takes yours."])


@skills.command()
@click.argument("name")
@repo_option
def show(repo: Path, name: str) -> None:
    """Show a skill's text and its history."""
    say(reports.show(lifecycle.open_for_reading(open_repository(repo.absolute())), name))


@skills.command()
@click.argument("folder", metavar="DIR", type=click.Path(path_type=Path))
@repo_option
def add(repo: Path, folder: Path) -> None:
    """Take a folder with a SKILL.md as a candidate, or as a new version of one."""
    skill = read_skill(folder)
    with _changing(repo) as (git, library):
        skill = agent_files.bound(skill, agent_files.standing(git, library), library)
        # A skill that is already in its library folder was recorded when the library was opened.
        is_there = folder.resolve().is_relative_to(library.folder(skill.name).resolve())
        if not (is_there and skill.version in library.entry(skill.name).versions):
            admission.check_new(skill, library)
            library.add(skill, "user")
    place = library.folder(skill.name).relative_to(git.path)
    say(f"Warning: {line}" for line in departures(skill))
    say([f"Added the {skill.kind} {skill.name}, in {place}.", f"Next: autogpt validate {skill.name}"])


@skills.command()
@click.argument("name")
@repo_option
def promote(repo: Path, name: str) -> None:
    """Write a validated skill where the agent reads it."""
    with _changing(repo) as (git, library):
        changed = lifecycle.promote(git, library, name)
    say([f"Promoted {name}.", *_changed(git, changed)])


@skills.command()
@click.argument("name")
@repo_option
def deprecate(repo: Path, name: str) -> None:
    """Retire a skill, and take it out of your agent files if it is there."""
    with _changing(repo) as (git, library):
        changed = lifecycle.deprecate(library, name)
    say([f"Deprecated {name}.", *_changed(git, changed)])


@skills.command()
@click.argument("name", required=False)
@repo_option
def rollback(repo: Path, name: str | None) -> None:
    """Undo a skill's last promotion, or with no NAME the last of all."""
    with _changing(repo) as (git, library):
        name = name or lifecycle.last_promoted(library)
        changed = lifecycle.rollback(git, library, name)
    earlier = library.entry(name).installed
    say([f"Rolled back {name}{f' to version {earlier.skill.version}' if earlier else ''}.", *_changed(git, changed)])


@contextlib.contextmanager
def _changing(repo: Path) -> Iterator[tuple[Git, Library]]:
    with opened(repo) as here, lifecycle.open_for_changes(here.git.path) as library:
        yield here.git, library


def _changed(git: Git, paths: list[str]) -> list[str]:
    lines = [f"{'Wrote' if (git.path / path).exists() else 'Removed'} {path}." for path in paths]
    return [*lines, "Commit that together with .autogpt/."] if paths else []
