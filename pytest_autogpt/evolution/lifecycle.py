"""Adding, promoting, deprecating and rolling back. Nothing else writes to the user's agent files."""

import contextlib
from collections.abc import Callable, Collection, Iterator
from pathlib import Path

from filelock import FileLock, Timeout

from pytest_autogpt.core.config import FOLDER
from pytest_autogpt.core.errors import AutogptError
from pytest_autogpt.core.git import Git
from pytest_autogpt.core.trees import Tree
from pytest_autogpt.evolution import agent_files
from pytest_autogpt.evolution.skills import history, journal, placement
from pytest_autogpt.evolution.skills.library import Entry, Library, Version
from pytest_autogpt.runtime.manifest import read_file
from pytest_autogpt.store.migrations.keys import file_keys

Edit = Callable[[Tree], tuple[Tree, history.Event]]
"""A lifecycle change. From the files that it could touch, it gives the new files and the event that records it."""
Destination = Callable[[Library, Collection[str], Edit], list[str]]
"""It applies an edit that could touch those paths, and returns the paths that changed."""


def in_checkout(library: Library, paths: Collection[str], edit: Edit) -> list[str]:
    old = on_disk(library.root, paths)
    new, event = edit(old)
    return journal.commit(library, old, new, event)


@contextlib.contextmanager
def open_for_changes(root: Path) -> Iterator[Library]:
    """Lock the skill library and open it, so that only one command changes it at a time.

    Two would give their attempts the same numbers, and change the agent files under each other.
    """
    lock = FileLock(root / FOLDER / "data/locks/skills.lock")
    try:
        lock.acquire(blocking=False)
    except Timeout:
        raise AutogptError("Another autogpt command is testing or changing skills here. Wait for it to end.") from None
    try:
        journal.settle(root)
        library = Library(root)
        library.record_edits()
        agent_files.take_own_skills(Git(root), library)
        yield library
    finally:
        lock.release()


def open_for_reading(git: Git) -> Library:
    """Open the library as it would be with the user's edits, and write nothing."""
    library = Library(git.path).preview_edits()
    agent_files.take_own_skills(git, library)
    return library


def is_stale(git: Git, library: Library, version: Version) -> bool:
    """Return whether the agent files have changed since `version` was tested."""
    files = agent_files.as_agent_files(agent_files.standing(git, library))
    return version.measurements[-1].harness not in file_keys(files)


def next_steps(git: Git, library: Library) -> Iterator[str]:
    for problem in library.unreadable.values():
        yield f"An edit was not taken: {problem}"
    for name, entry in library.entries.items():
        if entry.installed and entry.installed.is_harmful:
            yield f"Next: autogpt skills deprecate {name}"
        elif entry.own and entry.own.is_harmful:
            yield f"Next: delete your skill {name}, which is proven to do harm"
        elif entry.pending and entry.pending.state == "validated" and not entry.pending.rolled_back:
            if is_stale(git, library, entry.pending):
                yield f"Next: autogpt validate {name}, since the agent files have changed"
            else:
                yield f"Next: autogpt skills promote {name}"


def promote(git: Git, library: Library, name: str, destination: Destination = in_checkout) -> list[str]:
    """Write a validated skill into the agent files. Return the paths that changed, as every lifecycle change does."""
    entry = library.readable_entry(name)
    version = entry.pending
    if not version:
        raise AutogptError(f"`{name}` is already in production.")
    if version.state != "validated":
        what = f"`{name}`"
        if entry.installed:
            what = f"The edit to `{name}`"
        if version.measurements:
            raise AutogptError(
                f"{what} is not proven to help: its last test's verdict was `{version.measurements[-1].verdict}`. "
                f"Improve it or get more tasks, and then run `autogpt validate {name}` again."
            )
        raise AutogptError(
            f"{what} is not proven to help: it has not been tested. Run `autogpt validate {name}` first."
        )
    proof = version.measurements[-1]
    if proof.question != "add" or is_stale(git, library, version):
        raise AutogptError(
            f"`{name}` was validated with other agent files than the checkout has now. "
            f"Run `autogpt validate {name}` again."
        )
    agent_files.check_testable(git, version.skill, proof.place)
    skill = version.skill

    def edit(old: Tree) -> tuple[Tree, history.Event]:
        new = agent_files.with_skill(old, library, skill, proof.place)
        began = {}
        for path in placement.INSTRUCTIONS.values():
            if path in new and path not in old:
                began[path] = placement.opening(old, proof.place)
        return new, history.Promoted(
            name=name, version=skill.version, effect=proof.effect, place=proof.place, began=began
        )

    return destination(library, _paths_of(entry), edit)


def deprecate(library: Library, name: str, destination: Destination = in_checkout) -> list[str]:
    entry = _added_entry(library, name)
    version = entry.installed or entry.latest
    if version.state == "deprecated":
        raise AutogptError(f"`{name}` is already deprecated.")
    event = history.Deprecated(name=name, version=version.skill.version, effect=version.effect)

    def edit(old: Tree) -> tuple[Tree, history.Event]:
        return agent_files.without_skill(old, library, name), event

    changed = destination(library, _paths_of(entry), edit)
    if entry.latest.state != "deprecated":
        library.record(history.Deprecated(name=name, version=entry.latest.skill.version, effect=entry.latest.effect))
    return changed


def last_promoted(library: Library) -> str:
    in_force = [entry.promotions[-1] for entry in library.entries.values() if entry.promotions]
    if not in_force:
        raise AutogptError("No promotion is in force, so there is nothing to roll back.")
    return max(in_force, key=lambda event: event.time).name


def rollback(git: Git, library: Library, name: str) -> list[str]:
    entry = _added_entry(library, name)
    if not entry.installed:
        raise AutogptError(f"`{name}` has no promotion in force, so there is nothing to roll back.")
    old = on_disk(git.path, _paths_of(entry))
    new = agent_files.without_skill(old, library, name)
    restored = None
    if len(entry.promotions) > 1:
        earlier = entry.promotions[-2]
        new = placement.install(new, entry.versions[earlier.version].skill, earlier.place)
        restored = earlier.version
    version = entry.installed
    event = history.RolledBack(name=name, version=version.skill.version, effect=version.effect, restored=restored)
    return journal.commit(library, old, new, event)


def _added_entry(library: Library, name: str) -> Entry:
    entry = library.entry(name)
    if not entry.versions:
        raise AutogptError(
            f"`{name}` is the project's own, and autogpt removes only what it wrote. Delete it yourself."
        )
    return entry


def _paths_of(entry: Entry) -> set[str]:
    """Return every path that a lifecycle change of this skill could touch."""
    paths = set(placement.INSTRUCTIONS.values())
    for version in entry.versions.values():
        skill = version.skill
        if skill.kind == "skill":
            for place in placement.INSTRUCTIONS:
                home = placement.home(skill, place)
                paths.add(home)
                paths.update(f"{home}/{name}" for name in skill.files)
        elif skill.kind == "cut":
            paths.add(placement.home(skill, "agents"))
    return paths


def on_disk(root: Path, paths: Collection[str]) -> Tree:
    """Read those of these files that exist, whether git ignores them or not."""
    tree = {}
    for path in paths:
        file = read_file((root / path).resolve())
        if file:
            tree[path] = file
    return tree
