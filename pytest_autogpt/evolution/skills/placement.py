"""Where an agent reads a skill. Tests and promotions both go through here, so they write the same bytes."""

import contextlib
import re
from collections.abc import Collection, Mapping
from dataclasses import replace

from pytest_autogpt.agents.base import Place
from pytest_autogpt.agents.codex import LONGEST_INSTRUCTIONS
from pytest_autogpt.agents.files.choice import split_name
from pytest_autogpt.agents.files.names import is_agent_file
from pytest_autogpt.core.front_matter import SkillError
from pytest_autogpt.core.trees import File, Tree
from pytest_autogpt.evolution.skills import blocks, cuts
from pytest_autogpt.evolution.skills.format import Skill

INSTRUCTIONS: dict[Place, str] = {
    "claude": "CLAUDE.md",
    "agents": "AGENTS.md",
    "override": "AGENTS.override.md",
    "gemini": "GEMINI.md",
}

_SKILLS: dict[Place, str] = {"claude": ".claude", "agents": ".agents", "override": ".agents", "gemini": ".gemini"}
_IMPORT = "@AGENTS.md"


def home(skill: Skill, place: Place) -> str:
    """Return the path where the agent reads `skill`: its folder, or the file that a rule or a cut goes in."""
    if skill.kind == "cut":
        return split_name(skill.part)[0]
    if skill.kind == "skill":
        return f"{_SKILLS[place]}/skills/{skill.name}"
    return INSTRUCTIONS[place]


def opening(tree: Tree, place: Place) -> str:
    """Return the text that a new instruction file starts with.

    Claude Code reads AGENTS.md only while there is no CLAUDE.md, so a new CLAUDE.md imports it.
    """
    if place == "claude" and "AGENTS.md" in tree:
        return f"{_IMPORT}\n"
    return ""


def install(tree: Tree, skill: Skill, place: Place) -> Tree:
    path = home(skill, place)
    if is_present(tree, skill, place):
        what = path
        if skill.kind != "skill":
            what = f"A block for `{skill.name}` in {path}"
        raise SkillError(f"{what} is already there, and autogpt did not write it. Move it away, or rename the skill.")
    if skill.kind == "skill":
        return tree | {f"{path}/{name}": file for name, file in skill.files.items()}
    if skill.kind == "cut":
        return cuts.install(tree, skill)
    file = tree.get(path, File(opening(tree, place).encode()))
    if b"\0" in file.data:
        raise SkillError(f"{path} is not UTF-8 text, so a rule cannot be added to it. Save it as UTF-8.")
    block = blocks.with_line_ends_of(file.data, blocks.block_of(skill) + b"\n")
    data = file.data
    if data:
        data += blocks.with_line_ends_of(file.data, b"\n")
    data += block
    if place in ("agents", "override") and len(data) > LONGEST_INSTRUCTIONS:
        # Codex would cut the rule off the end of a long file.
        data = block + file.data
    return tree | {path: replace(file, data=data)}


def uninstall(tree: Tree, skill: Skill, place: Place, began: Mapping[str, str]) -> Tree:
    """Return `tree` without exactly what `install` added.

    An instruction file that a promotion created is removed too, if only its opening text in `began` is left.
    """
    path = home(skill, place)
    if skill.kind == "skill":
        ours = {f"{path}/{name}": file for name, file in skill.files.items()}
        for name in ours.keys() & tree.keys():
            if blocks.unified(tree[name].data) != blocks.unified(ours[name].data):
                raise blocks.EditedError(name, skill)
        return {name: file for name, file in tree.items() if name not in ours}
    if skill.kind == "cut":
        return cuts.uninstall(tree, skill)
    if not is_present(tree, skill, place):
        return tree
    rest = _without(blocks.find_block(tree[path].data, skill, path))
    if path in began and rest.strip() == began[path].strip().encode():
        return {name: file for name, file in tree.items() if name != path}
    return tree | {path: replace(tree[path], data=rest)}


def is_present(tree: Tree, skill: Skill, place: Place) -> bool:
    """Return whether `tree` already has anything where `skill` would be installed."""
    path = home(skill, place)
    if skill.kind == "skill":
        return path in tree or any(f"{path}/{name}" in tree for name in skill.files)
    return path in tree and blocks.has_marker(tree[path].data, skill.name)


def users_own(tree: Tree, skills: Collection[Skill]) -> Tree:
    """Return the agent files without all that promotions wrote, wherever links or copies have carried it."""
    for skill in skills:
        if skill.kind == "cut":
            with contextlib.suppress(SkillError):
                tree = cuts.uninstall(tree, skill)
    promoted = [skill.name for skill in skills]
    own = {path: file for path, file in tree.items() if not any(f"/skills/{name}/" in path for name in promoted)}
    may_hold_blocks = [path for path in own if path in INSTRUCTIONS.values() or not is_agent_file(path)]
    for path in may_hold_blocks:
        data = own.pop(path).data
        for name in promoted:
            while block := blocks.block_pattern(name).search(data):
                data = _without(block)
        if data.strip() not in (b"", _IMPORT.encode()):
            own[path] = File(data.strip())
    return own


def _without(block: re.Match[bytes]) -> bytes:
    """Return the text that a block was found in, without the block."""
    before = block.string[: block.start()]
    after = block.string[block.end() :]
    would_join = before and after and not before.endswith(b"\n") and not after.startswith((b"\n", b"\r\n"))
    if would_join:
        line_end = block["end"] or b"\n"
        return before + line_end + after
    return before + after
