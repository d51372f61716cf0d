"""The checkout's agent files: as they stand, with a skill, and without one."""

import contextlib
import posixpath

from pytest_autogpt.agents.base import Place
from pytest_autogpt.agents.files import names
from pytest_autogpt.agents.files.choice import AgentFiles
from pytest_autogpt.agents.files.discovery import DiscoveredFiles, Links
from pytest_autogpt.agents.files.reading import read_agent_files
from pytest_autogpt.core.front_matter import SkillError
from pytest_autogpt.core.git import Git, GitError
from pytest_autogpt.core.trees import File, Tree, overlaid
from pytest_autogpt.evolution.skills import cuts, placement
from pytest_autogpt.evolution.skills.format import MAIN_FILE, Skill, with_plain_line_ends
from pytest_autogpt.evolution.skills.library import Library


def standing(git: Git, library: Library) -> Tree:
    """Return the checkout's agent files, including the skills in production even where git ignores their paths."""
    checkout = read_agent_files(git, "current")
    tree = checkout.given({})
    tree = through_links(tree, overlaid(tree, library.unwritten), checkout.current.links)
    for entry in library.entries.values():
        if entry.installed:
            skill = entry.installed.skill
            place = entry.promotions[-1].place
            is_missing = skill.kind != "cut" and not placement.is_present(tree, skill, place)
            if is_missing and _is_ignored(git, placement.home(skill, place)):
                tree = placement.install(tree, skill, place)
    return tree


def with_skill(tree: Tree, library: Library, skill: Skill, place: Place) -> Tree:
    """Return `tree` with `skill` installed, in place of the version that is in production, if there is one."""
    return placement.install(without_skill(tree, library, skill.name), skill, place)


def bound(skill: Skill, tree: Tree, library: Library) -> Skill:
    """Return a new cut with the text that it replaces. Any other kind of skill is returned as it is."""
    if skill.kind != "cut":
        return skill
    return cuts.bound(skill, without_skill(tree, library, skill.name))


def check_testable(git: Git, skill: Skill, place: Place) -> None:
    """Reject a rule whose instruction file git ignores.

    An ignored file is not among the agent files, so the rule would be tested without the text that it joins.
    """
    path = placement.home(skill, place)
    if skill.kind != "skill" and (git.path / path).exists() and _is_ignored(git, path):
        raise SkillError(
            f"git ignores {path}, so `{skill.name}` cannot be tested together with it. "
            f"Stop ignoring that file, or make this {skill.kind} a skill."
        )


def without_skill(tree: Tree, library: Library, name: str) -> Tree:
    """Return `tree` without what the promotion of this skill wrote."""
    entry = library.entries.get(name)
    if not entry or not entry.installed:
        return tree
    return placement.uninstall(tree, entry.installed.skill, entry.promotions[-1].place, library.began)


def taken_out(tree: Tree, library: Library, name: str) -> Tree:
    """Return `tree` without a skill that is in production, whether it was promoted or is the project's own."""
    if library.entry(name).installed:
        return without_skill(tree, library, name)
    return {path: file for path, file in tree.items() if own_name(path) != name}


def through_links(old: Tree, new: Tree, links: Links) -> Tree:
    """Return `new` with each change made under the file's other paths too, as writing through a link would."""
    copies = {}
    for path in changes(old, new):
        real = links.real(path)
        for other in (real, *links.copies_of({real: File(b"")})):
            was_same = old.get(other) == old.get(path)
            if was_same and (other in old or names.is_agent_file(other)):
                copies[other] = new.get(path)
    return overlaid(new, copies)


def changes(old: Tree, new: Tree) -> dict[str, File | None]:
    paths = sorted(old.keys() | new.keys())
    return {path: new.get(path) for path in paths if old.get(path) != new.get(path)}


def own_name(path: str) -> str:
    """Return the name of the skill whose folder holds `path`, or "" if there is none."""
    return posixpath.basename(names.skill_of(path))


def take_own_skills(git: Git, library: Library) -> None:
    """List in the library the skills of the checkout that no promotion put there. Copies count as one."""
    tree = read_agent_files(git, "current").given({})
    homes = [names.skill_of(path) for path in tree if path == f"{names.skill_of(path)}/{MAIN_FILE}"]
    home_by_name = {posixpath.basename(home): home for home in sorted(homes)}
    for name, home in sorted(home_by_name.items()):
        if name in library.entries and library.entries[name].installed:
            continue
        files = {path.removeprefix(f"{home}/"): file for path, file in tree.items() if names.skill_of(path) == home}
        library.take_own(Skill(name=name, kind="skill", files=with_plain_line_ends(files)))


def as_agent_files(tree: Tree) -> AgentFiles:
    return AgentFiles(mode="current", current=DiscoveredFiles(files=tree))


def _is_ignored(git: Git, path: str) -> bool:
    with contextlib.suppress(GitError):
        return bool(git.run("check-ignore", "--", path))
    return False
