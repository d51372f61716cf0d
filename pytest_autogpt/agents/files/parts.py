"""Dividing what an agent loads into parts that can be left out one by one."""

import math
import re
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Literal

from pytest_autogpt.agents.add_ons import scripts, settings
from pytest_autogpt.agents.base import Agent
from pytest_autogpt.agents.files import markdown, names
from pytest_autogpt.agents.files.choice import AgentFiles, names_reaching, split_name
from pytest_autogpt.agents.files.discovery import layered
from pytest_autogpt.agents.files.loading import add_ons_of, imported_by, loaded_by
from pytest_autogpt.core.trees import File, Tree
from pytest_autogpt.core.work import AddOnKind

BYTES_PER_TOKEN = 4
LONGEST_WHOLE = 60
"""An imported document of more lines than this is divided into its sections."""

Kind = Literal["section", "file", "import", "rule", "skill", AddOnKind]

_FRONT_MATTER = re.compile(r"\A\s*---.*?^---", re.DOTALL | re.MULTILINE)
_COMMAND = re.compile(r"/(commands?|prompts)/.*\.(md|toml)$")


@dataclass(frozen=True, kw_only=True)
class Part:
    name: str
    kind: Kind
    tokens: int
    """An estimate. Of a skill or an add-on only the description counts, and a server's tools are not known."""
    text: str

    @property
    def is_prose(self) -> bool:
        """Whether it is text that the agent is given for every task."""
        return self.kind in ("section", "file", "import", "rule")


def tokens_in(text: str) -> int:
    data = text.strip().replace("\r\n", "\n").encode(errors="replace")
    return math.ceil(len(data) / BYTES_PER_TOKEN)


def parts_of(agent: Agent, files: AgentFiles, project: Mapping[str, File]) -> list[Part]:
    given = files.given(project)
    links = files.links(files.current)
    imported = imported_by(agent, given, project).files

    def parts_of_file(path: str, file: File) -> Iterator[Part]:
        real = links.real(path)
        if skill := names.skill_of(path):
            if path == f"{skill}/SKILL.md":
                yield _on_demand(links.real(skill), file)
        elif names.is_instruction_file(path):
            yield from _sections(real, file, "file")
        elif names.is_rule_file(path):
            yield _part(real, "rule", file.text)
        elif path in imported:
            if path in given and len(file.data.splitlines()) > LONGEST_WHOLE:
                yield from _sections(real, file, "import")
            else:
                yield _part(real, "import", file.text)
        elif _COMMAND.search(path):
            yield _on_demand(real, file)

    parts: dict[str, Part] = {}
    add_ons = [add_on for add_on in add_ons_of(agent, given, project) if not add_on.not_applied]
    of_add_ons = scripts.files_of(add_ons, layered(given, project)) - imported.keys()
    for path, file in sorted(loaded_by(agent, given, project).items()):
        for part in parts_of_file(path, file):
            if part.text.strip() and path not in of_add_ons:
                parts[part.name] = part
    for add_on in add_ons:
        name = add_on.name if "#" in add_on.name else links.real(add_on.name)
        parts[name] = Part(name=name, kind=add_on.kind, tokens=tokens_in(add_on.descriptions), text=add_on.text)
    return list(parts.values())


def trim(files: AgentFiles, cut: Collection[str]) -> tuple[Tree, list[str]]:
    """Return how to turn the checkout's files into `files` less `cut`.

    That takes an overlay, and a list of names to leave out.
    """
    links = files.links(files.current)
    checkout = replace(files, without=(), overlay={}).given({})
    left = replace(files, parts_left_out=tuple(cut)).given({})

    overlay = {}
    for path, file in left.items():
        real = links.real(path)
        follows_its_target = real != path and real in left
        if file != checkout.get(path) and not follows_its_target:
            overlay[path] = file

    gone = names_reaching(checkout, links) - names_reaching(left, links)
    # An overlay cannot take an add-on out of a settings file.
    gone.update(name for name in (*files.without, *cut) if _is_entry_of(name, checkout))
    return overlay, [name for name in (*files.without, *cut) if name in gone]


def _is_entry_of(name: str, files: Tree) -> bool:
    path, title = split_name(name)
    return path in files and settings.is_settings(path) and title in settings.titles_in(path, files[path])


def _sections(path: str, file: File, whole: Kind) -> Iterator[Part]:
    """Yield a part for each section. A file that has only one is a part of the kind `whole`."""
    sections = markdown.main_sections(file.data)
    for section, words in zip(sections, markdown.own_words(file.data, sections), strict=True):
        text = File(words).text
        if len(sections) > 1:
            yield _part(f"{path}#{section.title}", "section", text)
        else:
            yield _part(path, whole, text)


def _part(name: str, kind: Kind, text: str) -> Part:
    return Part(name=name, kind=kind, tokens=tokens_in(text), text=text)


def _on_demand(name: str, file: File) -> Part:
    if front_matter := _FRONT_MATTER.match(file.text):
        description = front_matter[0]
    else:
        description = file.text.strip().partition("\n")[0]
    return Part(name=name, kind="skill", tokens=tokens_in(description), text=file.text)
