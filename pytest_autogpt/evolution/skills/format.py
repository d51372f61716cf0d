"""A skill, as the Agent Skills format defines it. Conventions and policies are written the same way."""

import contextlib
import re
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, Literal, cast, get_args

from pytest_autogpt.core.front_matter import SkillError, split_front_matter
from pytest_autogpt.core.keys import digest
from pytest_autogpt.core.trees import EXECUTABLE, REGULAR, File, Tree

Kind = Literal["skill", "convention", "policy"]

MAIN_FILE = "SKILL.md"
MOST_LINES = 500
LARGEST_FOLDER = 200_000
LONGEST_RULE = 2000

_NAME = re.compile(r"[a-z0-9]+(-[a-z0-9]+)*")
_LONGEST = {"name": 64, "description": 1024, "license": 1024, "compatibility": 500, "allowed-tools": 1024}
_HIDDEN_CHARACTER = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\U000e0000-\U000e007f]")
_SKIPPED = {".git", "__pycache__", ".DS_Store"}


@dataclass(frozen=True, kw_only=True)
class Skill:
    """One version of a skill, convention or policy: its name and its files."""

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
        return split_front_matter(self.text)

    @property
    def front_matter(self) -> Mapping[str, Any]:
        return self._parts[0]

    @property
    def description(self) -> str:
        return " ".join(self.front_matter["description"].split())

    @property
    def body(self) -> str:
        return self._parts[1]

    @property
    def visible(self) -> str:
        """All of the text that could reach an agent, except the keys of the front matter."""
        if self.kind != "skill":
            return self.body
        fields = dict(self.front_matter)
        values = [*fields.pop("metadata", {}).values(), *fields.values()]
        return "\n".join([*values, self.instructions])

    @property
    def instructions(self) -> str:
        if self.kind != "skill":
            return self.body
        return "\n".join(
            [self.description, self.body, *(f.text for path, f in self.files.items() if path != MAIN_FILE)]
        )


def read_skill(folder: Path) -> Skill:
    folder = folder.parent if folder.name == MAIN_FILE else folder
    if not folder.is_dir():
        raise SkillError(f"{folder} is not a folder. Name one that holds a {MAIN_FILE}.")
    try:
        return parse_skill(folder.resolve().name, _read_folder(folder))
    except SkillError as error:
        raise SkillError(f"{folder}: {error}") from None


def parse_skill(folder_name: str, files: Tree) -> Skill:
    if MAIN_FILE not in files:
        raise SkillError(f"There is no {MAIN_FILE}. A skill is a folder that holds a file of just that name.")
    files = {path: File(_with_plain_line_ends(file.data), file.mode) for path, file in files.items()}
    try:
        text = files[MAIN_FILE].data.decode()
    except UnicodeDecodeError:
        raise SkillError(f"{MAIN_FILE} is not UTF-8 text. Save it as UTF-8.") from None
    if hidden := _HIDDEN_CHARACTER.search(text):
        raise SkillError(f"{MAIN_FILE} holds the hidden character {hidden[0]!a}. Save it as plain UTF-8 text.")
    fields, body = split_front_matter(text)
    _check_front_matter(fields, folder_name)
    kind = fields.get("metadata", {}).get("kind", "skill")
    if kind not in get_args(Kind):
        raise SkillError(f"`metadata.kind` cannot be {kind!r}. Use skill, convention or policy.")
    if not body:
        raise SkillError("There are no instructions under the front matter. Write some.")
    if text.count("\n") > MOST_LINES:
        raise SkillError(f"It is too long: over {MOST_LINES} lines. Short skills work better.")
    if kind != "skill":
        _check_rule(kind, body, files)
    return Skill(name=folder_name, kind=cast(Kind, kind), files=files)


def _check_front_matter(fields: dict[str, Any], folder_name: str) -> None:
    if unknown := [key for key in fields if key not in (*_LONGEST, "metadata")]:
        raise SkillError(
            f"`{unknown[0]}` is not a key of the Agent Skills format. Drop it, or put it under `metadata`."
        )
    for key, longest in _LONGEST.items():
        value = fields.get(key, "")
        if not isinstance(value, str) or len(value) > longest:
            raise SkillError(f"`{key}` must be text of at most {longest} characters.")
        if key in ("name", "description") and not value.strip():
            raise SkillError(f"Its front matter has no `{key}`. Add one.")
    if not _NAME.fullmatch(fields["name"]):
        raise SkillError(f"The name {fields['name']!r} is not valid. Use lowercase letters, digits and single hyphens.")
    if fields["name"] != folder_name:
        raise SkillError(f"The name `{fields['name']}` is not that of its folder, `{folder_name}`. Make them the same.")
    metadata = fields.get("metadata", {})
    if not isinstance(metadata, dict) or not all(isinstance(value, str) for value in metadata.values()):
        raise SkillError("`metadata` must hold `key: text` lines, with no lists or further levels.")


def _check_rule(kind: str, body: str, files: Tree) -> None:
    if len(body) > LONGEST_RULE or len(files) > 1:
        raise SkillError(
            f"It is too long for a {kind}, which the agent reads for every task: one file, with at most "
            f"{LONGEST_RULE} characters of instructions. Shorten it, or make it a skill."
        )
    if re.search(r"<!--\s*autogpt", body):
        raise SkillError("It holds an `<!-- autogpt` marker, which would break the block that it goes in. Drop that.")


def _with_plain_line_ends(data: bytes) -> bytes:
    """Convert a text file's line ends to LF. Editors and git may change them, and it is still the same skill."""
    with contextlib.suppress(UnicodeDecodeError):
        if b"\0" not in data:
            return re.sub(r"\r\n?", "\n", data.decode("utf-8-sig")).encode()
    return data


def _read_folder(folder: Path) -> Tree:
    files, size = {}, 0
    for path in folder.rglob("*") if (folder / MAIN_FILE).is_file() else ():
        name = path.relative_to(folder)
        if _SKIPPED.isdisjoint(name.parts) and (path.is_file() or path.is_symlink()):
            if not path.is_file() or not path.resolve().is_relative_to(folder.resolve()):
                raise SkillError(f"{name} is a link to something else than a file of the skill's. Copy that in.")
            size += path.stat().st_size
            if size > LARGEST_FOLDER:
                raise SkillError(f"It is too large: over {LARGEST_FOLDER // 1000} kB. Keep only what the agent needs.")
            files[name.as_posix()] = File(path.read_bytes(), EXECUTABLE if path.stat().st_mode & 0o100 else REGULAR)
    return files
