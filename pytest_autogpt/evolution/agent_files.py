"""The checkout's agent files: as they stand, with a skill, and without one."""

import contextlib

from pytest_autogpt.agents.files.choice import AgentFiles
from pytest_autogpt.agents.files.discovery import Found
from pytest_autogpt.agents.files.reading import read_agent_files
from pytest_autogpt.core.front_matter import SkillError
from pytest_autogpt.core.git import Git, GitError
from pytest_autogpt.core.trees import Tree
from pytest_autogpt.evolution.skills import placement
from pytest_autogpt.evolution.skills.format import Skill
from pytest_autogpt.evolution.skills.library import Library


def standing(git: Git, library: Library) -> Tree:
    """Return the checkout's agent files, including the skills in production even where git ignores their paths."""
    tree = read_agent_files(git, "current").given({})
    for entry in library.entries.values():
        if entry.installed:
            skill, place = entry.installed.skill, entry.promotions[-1].place
            if not placement.is_present(tree, skill, place) and _is_ignored(git, placement.home(skill, place)):
                tree = placement.install(tree, skill, place)
    return tree


def with_skill(tree: Tree, library: Library, skill: Skill, place: placement.Place) -> Tree:
    """Return `tree` with `skill` installed, in place of the version that is in production, if there is one."""
    return placement.install(without_skill(tree, library, skill.name), skill, place)


def check_testable(git: Git, skill: Skill, place: placement.Place) -> None:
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
    entry = library.entries.get(name)
    if not entry or not entry.installed:
        return tree
    return placement.uninstall(tree, entry.installed.skill, entry.promotions[-1].place, library.began)


def as_agent_files(tree: Tree) -> AgentFiles:
    return AgentFiles(mode="current", current=Found(files=tree))


def _is_ignored(git: Git, path: str) -> bool:
    with contextlib.suppress(GitError):
        return bool(git.run("check-ignore", "--", path))
    return False
