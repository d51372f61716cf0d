"""The sections and imports of an instruction file. Edits are made to its bytes, so the rest stays as it was saved."""

import itertools
import re
from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass
from functools import lru_cache
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from markdown_it.token import Token

TOP = "(top)"
"""The name of the text before a file's first section."""

_IMPORT = re.compile(r"(?:^|(?<=\s))@((?:[^\s\\]|\\ )+)")
_FRONT_MATTER = re.compile(r"\A---[ \t]*\n[\w-]+:.*\n(?:.*\n)*?---[ \t]*$", re.MULTILINE)
_BOM = "\ufeff".encode()


@dataclass(frozen=True)
class Section:
    """A heading with all that is under it."""

    title: str
    """A title that the file has had before gets a number: ``Examples (2)``."""
    level: int
    lines: range
    body: range


@dataclass(frozen=True)
class Import:
    written: str
    """What follows the @, without the punctuation of its sentence."""
    lines: range

    @property
    def target(self) -> str:
        return self.written.partition("#")[0].replace("\\ ", " ")


def headings(data: bytes) -> list[Section]:
    tokens, end, seen = _parse(data), len(data.splitlines()), {TOP}
    found = [
        (tokens[number + 1].content, int(token.tag[1]), token.map[0], token.map[1])
        for number, token in enumerate(tokens)
        if token.type == "heading_open" and token.map and not token.level
    ]
    sections = []
    for number, (text, level, start, body) in enumerate(found):
        title = " ".join(text.split())
        stop = next((later[2] for later in found[number + 1 :] if later[1] <= level), end)
        numbered = (f"{title} ({count})" for count in itertools.count(2))
        name = next(each for each in itertools.chain([title], numbered) if each not in seen)
        seen.add(name)
        sections.append(Section(name, level, range(start, stop), range(body, stop)))
    return sections


def main_sections(data: bytes) -> list[Section]:
    """Return the sections that a file divides into, with `TOP` first. A heading over all the rest is only its title."""
    sections, start = headings(data), _front_matter_lines(data)
    while len(sections) > 1 and sections[-1].lines.start in sections[0].lines:
        sections = sections[1:]
    outer = [each for each in sections if not any(each.lines.start in other.body for other in sections)]
    top = range(start, outer[0].lines.start if outer else len(data.splitlines()))
    return [Section(TOP, 0, top, top), *outer]


def sections_named(data: bytes, titles: Collection[str]) -> list[Section]:
    return [each for each in (main_sections(data)[0], *headings(data)) if each.title in titles]


def own_words(data: bytes, section: Section) -> bytes:
    """Return a section's text, or nothing if it only has the file's title, or introduces imports."""
    lines = data.removeprefix(_BOM).splitlines(keepends=True)
    titles = {number for each in headings(data) for number in range(each.lines.start, each.body.start)}
    rest = b"".join(lines[number] for number in section.body if number not in titles).decode(errors="replace")
    # A heading with nothing under it may be the whole rule.
    has_words = re.search(r"\w", _IMPORT.sub("", rest)) or (section.level and not rest.strip())
    return b"".join(lines[number] for number in section.lines) if has_words else b""


def without_sections(data: bytes, sections: Collection[Section], keep: Callable[[Import], bool]) -> bytes:
    """Cut sections out. The imports in them for which `keep` holds stay, each on a line of its own."""
    cut = {number for section in sections for number in section.lines}
    kept = [each for each in imports(data) if keep(each)]
    lines = data.removeprefix(_BOM).splitlines(keepends=True)
    for number in cut:
        lines[number] = "".join(f"@{each.written}\n\n" for each in kept if each.lines.start == number).encode()
    return b"".join(lines)


def imports(data: bytes) -> list[Import]:
    """Return each ``@path`` outside code and comments. Most mentions, such as of a decorator, name no file."""
    return list(_imports(data)) if b"@" in data else []


def with_imports(data: bytes, rewrite: Callable[[Import], str]) -> bytes:
    """Replace each import, its @ included. `rewrite` gives "" to drop the @ alone, and a line that has nothing else."""
    lines = data.splitlines(keepends=True)
    for each in imports(data):
        old, new = f"@{each.written}".encode(), rewrite(each).encode()
        escaped = b"".join(rb"\\?" + re.escape(old[index : index + 1]) for index in range(len(old)))
        whole = re.compile(rb"(?<![A-Za-z0-9`])" + escaped + rb"(?![A-Za-z0-9/-]|[._]\w)")
        for number in each.lines if new != old else ():
            is_alone = lines[number].removeprefix(_BOM).strip(b" \t\r\n-*") == old
            lines[number] = b"" if is_alone and not new else (new or old[1:]).join(whole.split(lines[number]))
    return b"".join(lines)


def _imports(data: bytes) -> Iterator[Import]:
    for block in _parse(data):
        for token in block.children or ():
            for written in _IMPORT.findall(token.content) if token.type == "text" and block.map else ():
                assert block.map
                yield Import(written.rstrip(".,;:!?)"), range(*block.map))


def _text(data: bytes) -> str:
    return b"\n".join(data.splitlines()).decode("utf-8-sig", "replace")


def _front_matter_lines(data: bytes) -> int:
    return found[0].count("\n") + 1 if (found := _FRONT_MATTER.match(_text(data))) else 0


@lru_cache(maxsize=256)
def _parse(data: bytes) -> "list[Token]":
    from markdown_it import MarkdownIt

    # Its closing dashes would make a heading of the front matter's last line.
    text = _FRONT_MATTER.sub(lambda found: "\n" * found[0].count("\n"), _text(data))
    return MarkdownIt("commonmark").parse(text)
