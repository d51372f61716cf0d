"""The marked block that holds a rule or a cut in an instruction file."""

import re

from pytest_autogpt.core.front_matter import SkillError
from pytest_autogpt.evolution.skills.format import Skill


def markers(name: str) -> tuple[bytes, bytes]:
    return f"<!-- autogpt:begin {name} -->".encode(), f"<!-- autogpt:end {name} -->".encode()


def block_of(skill: Skill) -> bytes:
    begin, end = markers(skill.name)
    return b"\n".join(filter(None, [begin, skill.body.encode(), end]))


def has_marker(data: bytes, name: str) -> bool:
    return any(marker in data for marker in markers(name))


def block_pattern(name: str) -> re.Pattern[bytes]:
    begin, end = map(re.escape, markers(name))
    return re.compile(rb"(\r?\n)?(?P<block>%s.*?%s)(?P<end>\r?\n)?" % (begin, end), re.DOTALL)


def find_block(data: bytes, skill: Skill, path: str) -> re.Match[bytes]:
    """Return the skill's block in a file that has its markers. It must be just as it was written."""
    blocks = list(block_pattern(skill.name).finditer(data))
    if len(blocks) != 1 or unified(blocks[0]["block"]) != block_of(skill):
        raise EditedError(f"The block for `{skill.name}` in {path}", skill)
    return blocks[0]


def with_line_ends_of(data: bytes, addition: bytes) -> bytes:
    if b"\r\n" in data:
        return addition.replace(b"\n", b"\r\n")
    return addition


def unified(data: bytes) -> bytes:
    """Convert CRLF to LF. git may check a file out with other line ends, which does not count as an edit."""
    return data.replace(b"\r\n", b"\n")


class EditedError(SkillError):
    def __init__(self, what: str, skill: Skill) -> None:
        super().__init__(
            f"{what} was edited after it was promoted, so nothing was changed. Undo that edit "
            f"(`autogpt skills show {skill.name}` has the text), or delete it yourself, and run this again."
        )
