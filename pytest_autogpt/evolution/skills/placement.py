"""Where an agent reads a skill. Tests and promotions both go through here, so they write the same bytes."""

import re
from collections.abc import Collection, Mapping
from dataclasses import replace
from typing import Literal

from pytest_autogpt.agents.files.names import is_agent_file
from pytest_autogpt.core.front_matter import SkillError
from pytest_autogpt.core.trees import File, Tree
from pytest_autogpt.evolution.skills.format import Skill

Place = Literal["claude", "agents"]

INSTRUCTIONS: dict[Place, str] = {"claude": "CLAUDE.md", "agents": "AGENTS.md"}

_IMPORT = "@AGENTS.md"


def home(skill: Skill, place: Place) -> str:
    """Return the path where the agent reads `skill`: its folder, or the instruction file for a rule."""
    return f".{place}/skills/{skill.name}" if skill.kind == "skill" else INSTRUCTIONS[place]


def opening(tree: Tree, place: Place) -> str:
    """Return the text that a new instruction file starts with.

    Claude Code reads AGENTS.md only while there is no CLAUDE.md, so a new CLAUDE.md imports it.
    """
    return f"{_IMPORT}\n" if place == "claude" and "AGENTS.md" in tree else ""


def install(tree: Tree, skill: Skill, place: Place) -> Tree:
    path = home(skill, place)
    if is_present(tree, skill, place):
        what = path if skill.kind == "skill" else f"A block for `{skill.name}` in {path}"
        raise SkillError(f"{what} is already there, and autogpt did not write it. Move it away, or rename the skill.")
    if skill.kind == "skill":
        return tree | {f"{path}/{name}": file for name, file in skill.files.items()}
    file = tree.get(path, File(opening(tree, place).encode()))
    if b"\0" in file.data:
        raise SkillError(f"{path} is not UTF-8 text, so a rule cannot be added to it. Save it as UTF-8.")
    addition = b"\n" * bool(file.data) + _block(skill) + b"\n"
    if b"\r\n" in file.data:
        addition = addition.replace(b"\n", b"\r\n")
    return tree | {path: replace(file, data=file.data + addition)}


def uninstall(tree: Tree, skill: Skill, place: Place, began: Mapping[str, str]) -> Tree:
    """Return `tree` without exactly what `install` added.

    An instruction file that a promotion created is removed too, if only its opening text in `began` is left.
    """
    path = home(skill, place)
    if skill.kind == "skill":
        ours = {f"{path}/{name}": file for name, file in skill.files.items()}
        for name in ours.keys() & tree.keys():
            if _unified(tree[name].data) != _unified(ours[name].data):
                raise SkillError(_edited(name, skill))
        return {name: file for name, file in tree.items() if name not in ours}
    if not is_present(tree, skill, place):
        return tree
    blocks = list(_block_pattern(skill.name).finditer(tree[path].data))
    if [_unified(found["block"]) for found in blocks] != [_block(skill)]:
        raise SkillError(_edited(f"The block for `{skill.name}` in {path}", skill))
    rest = _cut(blocks[0])
    if path in began and rest.strip() == began[path].strip().encode():
        return {name: file for name, file in tree.items() if name != path}
    return tree | {path: replace(tree[path], data=rest)}


def is_present(tree: Tree, skill: Skill, place: Place) -> bool:
    """Return whether `tree` already has anything where `skill` would be installed."""
    path = home(skill, place)
    if skill.kind == "skill":
        return path in tree or any(f"{path}/{name}" in tree for name in skill.files)
    return path in tree and any(marker in tree[path].data for marker in _markers(skill.name))


def users_own(tree: Tree, promoted: Collection[str]) -> Tree:
    """Return the agent files without all that promotions wrote, wherever links or copies have carried it."""
    own = {path: file for path, file in tree.items() if not any(f"/skills/{name}/" in path for name in promoted)}
    for path in [path for path in own if path in INSTRUCTIONS.values() or not is_agent_file(path)]:
        data = own.pop(path).data
        for name in promoted:
            while found := _block_pattern(name).search(data):
                data = _cut(found)
        if data.strip() not in (b"", _IMPORT.encode()):
            own[path] = File(data.strip())
    return own


def _markers(name: str) -> tuple[bytes, bytes]:
    return f"<!-- autogpt:begin {name} -->".encode(), f"<!-- autogpt:end {name} -->".encode()


def _block(skill: Skill) -> bytes:
    begin, end = _markers(skill.name)
    return b"\n".join([begin, skill.body.encode(), end])


def _block_pattern(name: str) -> re.Pattern[bytes]:
    return re.compile(rb"(\r?\n)?(?P<block>%s.*?%s)(?P<end>\r?\n)?" % _markers(name), re.DOTALL)


def _cut(found: re.Match[bytes]) -> bytes:
    before, after = found.string[: found.start()], found.string[found.end() :]
    would_join = before and after and not before.endswith(b"\n") and not after.startswith((b"\n", b"\r\n"))
    return before + (found["end"] or b"\n" if would_join else b"") + after


def _unified(data: bytes) -> bytes:
    """Convert CRLF to LF. git may check a file out with other line ends, which does not count as an edit."""
    return data.replace(b"\r\n", b"\n")


def _edited(what: str, skill: Skill) -> str:
    return (
        f"{what} was edited after it was promoted, so nothing was changed. Undo that edit "
        f"(`autogpt skills show {skill.name}` has the text), or delete it yourself, and run this again."
    )
