"""A skill, as the Agent Skills format defines it. Conventions, policies and cuts are written the same way.

Whatever an agent would load is taken. Where it departs from the format, `departures` says so.
"""

import contextlib
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, Literal, cast, get_args

from pytest_autogpt.agents.files.promoted import ORIGINAL_FILE
from pytest_autogpt.core.front_matter import SkillError, is_loose, split_front_matter
from pytest_autogpt.core.keys import digest
from pytest_autogpt.core.trees import EXECUTABLE, REGULAR, File, Tree

Kind = Literal["skill", "convention", "policy", "cut"]

MAIN_FILE = "SKILL.md"
MOST_LINES = 500
LARGE_FOLDER = 1_000_000
LARGEST_FOLDER = 50_000_000
LONGEST_RULE = 2000

_NAME = re.compile(r"[a-z0-9]+(-[a-z0-9]+)*")
_SAFE_NAME = re.compile(r"\w[\w.-]{0,63}")
_LONGEST = {"name": 64, "description": 1024, "license": 1024, "compatibility": 500, "allowed-tools": 1024}
_HIDDEN_CHARACTER = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\U000e0000-\U000e007f]")
_BLOCK_MARKER = re.compile(r"<!--\s*autogpt")
_SKIPPED = {".git", "__pycache__", ".DS_Store"}


@dataclass(frozen=True, kw_only=True)
class Skill:
    """One version of a skill, convention, policy or cut: its name and its files."""

    name: str
    kind: Kind
    files: Tree

    @cached_property
    def version(self) -> str:
        return digest(self.files)[:8]

    @property
    def text(self) -> str:
        return self.files[MAIN_FILE].text

    @cached_property
    def _parts(self) -> tuple[dict[str, Any], str]:
        try:
            return split_front_matter(self.text)
        except SkillError:
            # The project's own skills are listed whatever they hold.
            return {}, self.text

    @property
    def front_matter(self) -> Mapping[str, Any]:
        return self._parts[0]

    @property
    def metadata(self) -> Mapping[str, Any]:
        metadata = self.front_matter.get("metadata")
        if isinstance(metadata, dict):
            return metadata
        return {}

    @property
    def description(self) -> str:
        text = " ".join(_texts(self.front_matter.get("description", "")))
        return " ".join(text.split())

    @property
    def part(self) -> str:
        """For a cut, the name of the part that it replaces."""
        if self.kind != "cut":
            return ""
        return str(self.metadata.get("part", ""))

    @property
    def body(self) -> str:
        return self._parts[1]

    @property
    def visible(self) -> str:
        """All of the text that could reach an agent, except the keys of the front matter."""
        if self.kind != "skill":
            return self.body
        return "\n".join([*_texts(self.front_matter), self.instructions])

    @property
    def instructions(self) -> str:
        if self.kind != "skill":
            return self.body
        others = (file.text for path, file in self.files.items() if path != MAIN_FILE and b"\0" not in file.data)
        return "\n".join([self.description, self.body, *others])


def read_skill(folder: Path) -> Skill:
    if folder.name == MAIN_FILE:
        folder = folder.parent
    if not folder.is_dir():
        raise SkillError(f"{folder} is not a folder. Name one that holds a {MAIN_FILE}.")
    try:
        return parse_skill(folder.resolve().name, _read_folder(folder))
    except SkillError as error:
        raise SkillError(f"{folder}: {error}") from None


def parse_skill(folder_name: str, files: Tree) -> Skill:
    if MAIN_FILE not in files:
        raise SkillError(f"There is no {MAIN_FILE}. A skill is a folder that holds a file of just that name.")
    files = with_plain_line_ends(files)
    if not is_text(files[MAIN_FILE].data):
        raise SkillError(f"{MAIN_FILE} is not UTF-8 text. Save it as UTF-8.")
    skill = Skill(name=folder_name, kind="skill", files=files)
    front_matter, _ = split_front_matter(skill.text)
    name = _choose_name(folder_name, str(front_matter.get("name", "")))
    kind = skill.metadata.get("kind")
    if kind not in get_args(Kind):
        kind = "skill"
    skill = Skill(name=name, kind=cast(Kind, kind), files=files)
    if not (skill.body or skill.description or skill.kind == "cut"):
        raise SkillError("There are no instructions under the front matter. Write some.")
    if skill.kind != "skill":
        _check_rule(skill)
    return skill


def _choose_name(folder_name: str, written: str) -> str:
    """Return the folder's name if it is safe, or else the name that is written in the front matter."""
    safe_names = [name for name in (folder_name, written) if _SAFE_NAME.fullmatch(name)]
    if not safe_names:
        invalid = folder_name
    elif "/" in written or "\\" in written:
        invalid = written
    else:
        return safe_names[0]
    raise SkillError(f"The name {invalid!r} is not valid. Use up to 64 lowercase letters, digits and single hyphens.")


def has_further_files(skill: Skill) -> bool:
    """Return whether a skill has other files than its main file and, for a cut, the text that it replaces."""
    expected = {MAIN_FILE}
    if skill.kind == "cut":
        expected.add(ORIGINAL_FILE)
    return not expected.issuperset(skill.files)


def departures(skill: Skill) -> Iterator[str]:
    """Yield each way in which a skill departs from the Agent Skills format, or from good practice."""
    fields = skill.front_matter
    if hidden := _HIDDEN_CHARACTER.search(skill.text):
        yield f"{MAIN_FILE} holds the hidden character {hidden[0]!a}, which an agent reads and a reviewer does not see."
    if is_loose(skill.text):
        yield "Its front matter is not valid YAML, so some agents skip it. Put values that hold a colon in quotes."
    if unknown := [f"`{key}`" for key in fields if key not in (*_LONGEST, "metadata")]:
        yield f"The Agent Skills format has no {' or '.join(unknown)}, so only some agents act on that."
    for key, longest in _LONGEST.items():
        value = fields.get(key, "")
        if not isinstance(value, str) or len(value) > longest:
            yield f"The format asks that `{key}` be text of at most {longest} characters."
        elif key in ("name", "description") and not value.strip():
            yield f"Its front matter has no `{key}`, so some agents skip it."
    if fields.get("name", skill.name) != skill.name:
        yield f"Its `name` is not that of its folder. It goes by `{skill.name}` here."
    elif not _NAME.fullmatch(skill.name):
        yield "The format asks for a name of lowercase letters, digits and single hyphens."
    is_all_text = all(isinstance(value, str) for value in skill.metadata.values())
    if fields.get("metadata", {}) != skill.metadata or not is_all_text:
        yield "The format asks that `metadata` hold `key: text` lines, with no lists or further levels."
    if skill.metadata.get("kind", skill.kind) != skill.kind:
        yield f"`metadata.kind` is none of {', '.join(get_args(Kind))}, so it is taken as a skill."
    yield from _size_warnings(skill)


def _size_warnings(skill: Skill) -> Iterator[str]:
    if not skill.body and skill.kind != "cut":
        yield "There are no instructions under the front matter."
    if skill.text.count("\n") > MOST_LINES:
        yield f"It has over {MOST_LINES} lines, which is more than the format advises."
    if skill.kind in ("convention", "policy") and len(skill.body) > LONGEST_RULE:
        yield f"It has over {LONGEST_RULE:,} characters, and the agent reads a {skill.kind} for every task."
    size = sum(len(file.data) for file in skill.files.values())
    if size > LARGE_FOLDER:
        yield f"Its files take {size / 1e6:.1f} MB, and the history keeps a copy of each version."


def _check_rule(skill: Skill) -> None:
    if has_further_files(skill):
        raise SkillError(f"A {skill.kind} is text for the instructions, with no further files. Make it a skill.")
    if _BLOCK_MARKER.search(skill.body):
        raise SkillError("It holds an `<!-- autogpt` marker, which would break the block that it goes in. Drop that.")
    if skill.kind == "cut" and not skill.part:
        raise SkillError("A cut needs `metadata.part`, such as AGENTS.md#Testing. Add that.")
    if skill.kind != "cut" and not skill.body:
        raise SkillError(f"A {skill.kind} needs instructions. Add that.")


def _texts(value: object) -> Iterator[str]:
    if isinstance(value, dict):
        yield from _texts(list(value.values()))
    elif isinstance(value, list):
        for item in value:
            yield from _texts(item)
    else:
        yield str(value)


def is_text(data: bytes) -> bool:
    with contextlib.suppress(UnicodeDecodeError):
        return "\0" not in data.decode()
    return False


def with_plain_line_ends(files: Tree) -> Tree:
    """Convert text files' line ends to LF. Editors and git may change them, and it is still the same skill."""
    converted = {}
    for path, file in files.items():
        if is_text(file.data):
            text = file.data.decode("utf-8-sig").replace("\r\n", "\n").replace("\r", "\n")
            converted[path] = File(text.encode(), file.mode)
    return files | converted


def _read_folder(folder: Path) -> Tree:
    if not (folder / MAIN_FILE).is_file():
        return {}
    files = {}
    size = 0
    for path in folder.rglob("*"):
        name = path.relative_to(folder)
        if _SKIPPED.intersection(name.parts) or not (path.is_file() or path.is_symlink()):
            continue
        if not path.is_file() or not path.resolve().is_relative_to(folder.resolve()):
            raise SkillError(f"{name} is a link to something else than a file of the skill's. Copy that in.")
        status = path.stat()
        size += status.st_size
        if size > LARGEST_FOLDER:
            raise SkillError(f"It is too large: over {LARGEST_FOLDER / 1e6:g} MB. Keep only what the agent needs.")
        mode = EXECUTABLE if status.st_mode & 0o100 else REGULAR
        files[name.as_posix()] = File(path.read_bytes(), mode)
    return files
