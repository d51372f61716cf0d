"""Dividing what an agent loads into parts that can be left out one by one."""

import re
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Literal

from pytest_autogpt.agents.base import Agent
from pytest_autogpt.agents.files import markdown, names
from pytest_autogpt.agents.files.choice import AgentFiles, is_named
from pytest_autogpt.agents.files.loading import imported_by, loaded_by
from pytest_autogpt.core.trees import File, Tree

BYTES_PER_TOKEN = 4
LONGEST_WHOLE = 60
"""An imported document of more lines than this is divided into its sections."""

Kind = Literal["section", "file", "import", "rule", "skill"]

_FRONT_MATTER = re.compile(r"\A\s*---.*?^---", re.DOTALL | re.MULTILINE)
_COMMAND = re.compile(r"/(commands?|agents?|prompts)/.*\.(md|toml)$")


@dataclass(frozen=True, kw_only=True)
class Part:
    name: str
    kind: Kind
    tokens: int
    """An estimate. For a skill or command, of its description, since the rest is loaded only when it is used."""
    text: str


def tokens_in(text: str) -> int:
    return -(-len(text.strip().replace("\r\n", "\n").encode(errors="replace")) // BYTES_PER_TOKEN)


def parts_of(agent: Agent, files: AgentFiles, project: Mapping[str, File]) -> list[Part]:
    given, links = files.given(project), files.links(files.current)
    imported = imported_by(agent, given, project).files
    parts: dict[str, Part] = {}
    for path, file in sorted(loaded_by(agent, given, project).items()):
        real = links.real(path)
        if skill := names.skill_of(path):
            found = [_on_demand(links.real(skill), file)] if path == f"{skill}/SKILL.md" else []
        elif names.is_instruction_file(path):
            found = list(_sections(real, file, "file"))
        elif names.is_rule_file(path):
            found = [_part(real, "rule", file.text)]
        elif path in imported:
            is_long = path in given and len(file.data.splitlines()) > LONGEST_WHOLE
            found = list(_sections(real, file, "import")) if is_long else [_part(real, "import", file.text)]
        else:
            found = [_on_demand(real, file)] if _COMMAND.search(path) else []
        parts |= {part.name: part for part in found if part.text.strip()}
    return list(parts.values())


def trim(files: AgentFiles, cut: Collection[str]) -> tuple[Tree, list[str]]:
    """Return the overlay, and the names to leave out, that turn the checkout's files into `files` less `cut`."""
    links, checkout = files.links(files.current), replace(files, without=(), overlay={}).given({})
    left = replace(files, parts_left_out=tuple(cut)).given({})
    overlay = {
        path: file
        for path, file in left.items()
        if file != checkout.get(path) and (links.real(path) == path or links.real(path) not in left)
    }

    def is_in(name: str, tree: Tree) -> bool:
        return any(is_named(name, each) for path in tree for each in links.chain(path))

    return overlay, [name for name in (*files.without, *cut) if is_in(name, checkout) and not is_in(name, left)]


def _sections(path: str, file: File, whole: Kind) -> Iterator[Part]:
    sections = markdown.main_sections(file.data)
    for section in sections:
        text = File(markdown.own_words(file.data, section)).text
        yield _part(f"{path}#{section.title}", "section", text) if len(sections) > 1 else _part(path, whole, text)


def _part(name: str, kind: Kind, text: str) -> Part:
    return Part(name=name, kind=kind, tokens=tokens_in(text), text=text)


def _on_demand(name: str, file: File) -> Part:
    listed = found[0] if (found := _FRONT_MATTER.match(file.text)) else file.text.strip().partition("\n")[0]
    return Part(name=name, kind="skill", tokens=tokens_in(listed), text=file.text)
