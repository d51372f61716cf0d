"""The sections and imports of an instruction file.

Edits are made to its bytes, so the rest stays as it was saved.
"""

import itertools
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from markdown_it.token import Token

TOP = "(top)"
"""The name of the text before a file's first section."""

_IMPORT = re.compile(r"(?:^|(?<=\s))@((?:[^\s\\]|\\ )+)")
_PLAIN_NAME = re.compile(rb"@(?:\.+/)*(?:[A-Za-z0-9/-]|[._]+(?=[A-Za-z0-9]))*")
_WORD_CHARACTER = re.compile(r"\w")
_SHELL_PROMPT = re.compile(r"(?m)^\$ ")
_SHELL_FENCES = ("", "sh", "bash", "shell", "zsh", "console", "text")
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
    end = len(data.splitlines())
    titles = _UniqueTitles()
    sections: list[Section] = []
    unfinished: list[int] = []  # The positions of the sections that the next heading may end.
    for text, level, lines in _heading_lines(data):
        while unfinished and sections[unfinished[-1]].level >= level:
            position = unfinished.pop()
            sections[position] = _ended_at(sections[position], lines.start)
        unfinished.append(len(sections))
        title = titles.next_for(" ".join(text.split()))
        sections.append(Section(title, level, range(lines.start, end), range(lines.stop, end)))
    return sections


def main_sections(data: bytes) -> list[Section]:
    """Return the sections that a file divides into, with `TOP` first.

    A heading over all the rest is only the file's title.
    """
    sections = headings(data)
    # This happens at most once for each level of heading.
    while len(sections) > 1 and sections[-1].lines.start in sections[0].lines:
        sections = sections[1:]
    outer: list[Section] = []
    for section in sections:
        if not outer or section.lines.start not in outer[-1].body:
            outer.append(section)
    end_of_top = len(data.splitlines())
    if outer:
        end_of_top = outer[0].lines.start
    top = range(_front_matter_lines(data), end_of_top)
    return [Section(TOP, 0, top, top), *outer]


def sections_named(data: bytes, titles: Collection[str]) -> list[Section]:
    wanted = set(titles)
    top = main_sections(data)[0]
    return [section for section in (top, *headings(data)) if section.title in wanted]


def own_words(data: bytes, sections: Iterable[Section]) -> Iterator[bytes]:
    """Yield each section's text, or nothing if it only has the file's title or some imports."""
    lines = data.removeprefix(_BOM).splitlines(keepends=True)
    title_lines: set[int] = set()
    for _, _, heading in _heading_lines(data):
        title_lines.update(heading)
    for section in sections:
        body_lines = [lines[number] for number in section.body if number not in title_lines]
        body = b"".join(body_lines).decode(errors="replace")
        # A heading with nothing under it may be the whole rule.
        is_bare_heading = section.level > 0 and not body.strip()
        if is_bare_heading or _WORD_CHARACTER.search(_IMPORT.sub("", body)):
            yield b"".join(lines[section.lines.start : section.lines.stop])
        else:
            yield b""


def without_sections(
    data: bytes,
    sections: Collection[Section],
    keep: Callable[[Import], bool],
) -> bytes:
    """Cut sections out. The imports in them for which `keep` holds stay, each on its own line."""
    kept_by_line: dict[int, list[str]] = defaultdict(list)
    for mention in filter(keep, imports(data)):
        kept_by_line[mention.lines.start].append(f"@{mention.written}\n\n")
    lines = data.removeprefix(_BOM).splitlines(keepends=True)
    for section in sections:
        for number in section.lines:
            lines[number] = "".join(kept_by_line[number]).encode()
    return b"".join(lines)


def imports(data: bytes) -> list[Import]:
    """Return each ``@path`` outside code and comments. Most, such as a decorator, name no file."""
    if b"@" not in data:
        return []
    mentions = []
    for block in _parse(data):
        if not block.map or not block.children:
            continue
        for token in block.children:
            if token.type == "text":
                for written in _IMPORT.findall(token.content):
                    mentions.append(Import(written.rstrip(".,;:!?)"), range(*block.map)))
    return mentions


def with_imports(data: bytes, rewrite: Callable[[Import], str]) -> bytes:
    """Replace each import, its @ included.

    `rewrite` gives "" to drop the @ alone, and a line that has nothing but the import.
    """
    lines = data.splitlines(keepends=True)
    # An import knows only its paragraph, which may have thousands of lines.
    lines_by_name: dict[tuple[range, bytes], list[int]] = defaultdict(list)
    mentions = imports(data)
    for paragraph in {mention.lines for mention in mentions}:
        for number in paragraph:
            for name in set(_names_after_at_signs(lines[number])):
                lines_by_name[paragraph, name].append(number)

    for mention in dict.fromkeys(mentions):
        old = f"@{mention.written}".encode()
        new = rewrite(mention).encode()
        if new == old:
            continue
        pattern = _pattern_for_import(old)
        for number in lines_by_name[mention.lines, _names_after_at_signs(old)[0]]:
            is_alone = lines[number].removeprefix(_BOM).strip(b" \t\r\n-*") == old
            if is_alone and not new:
                lines[number] = b""
            else:
                replacement = new or old.removeprefix(b"@")
                lines[number] = replacement.join(pattern.split(lines[number]))
    return b"".join(lines)


def code_in(data: bytes) -> Iterator[str]:
    """Yield each code span, and each block of code that is shell or has no language."""
    for token in _parse(data):
        if token.type in ("fence", "code_block") and token.info.strip().lower() in _SHELL_FENCES:
            yield _SHELL_PROMPT.sub("", token.content)
        yield from (child.content for child in token.children or () if child.type == "code_inline")


def links_in(data: bytes) -> Iterator[str]:
    for token in _parse(data):
        yield from (str(child.attrs["href"]) for child in token.children or () if child.type == "link_open")


class _UniqueTitles:
    """Numbers the titles that a file has had before."""

    def __init__(self) -> None:
        self._taken = {TOP}
        self._repeats: Counter[str] = Counter()

    def next_for(self, title: str) -> str:
        unique = title
        while unique in self._taken:
            self._repeats[title] += 1
            unique = f"{title} ({self._repeats[title] + 1})"
        self._taken.add(unique)
        return unique


def _heading_lines(data: bytes) -> Iterator[tuple[str, int, range]]:
    """Yield the text, the level and the lines of each heading that is not in a quote or a list."""
    for token, following in itertools.pairwise(_parse(data)):
        if token.type == "heading_open" and token.map and not token.level:
            yield following.content, int(token.tag[1]), range(*token.map)


def _ended_at(section: Section, stop: int) -> Section:
    lines = range(section.lines.start, stop)
    body = range(section.body.start, stop)
    return replace(section, lines=lines, body=body)


def _names_after_at_signs(line: bytes) -> list[bytes]:
    """Return the plain start of the name after each @, which is the same however it is escaped."""
    return _PLAIN_NAME.findall(line.replace(b"\\", b""))


def _pattern_for_import(written: bytes) -> re.Pattern[bytes]:
    """Return a pattern for the whole of an import, in which any character may be escaped."""
    escaped = b"".join(rb"\\?" + re.escape(bytes([byte])) for byte in written)
    return re.compile(rb"(?<![A-Za-z0-9`])" + escaped + rb"(?![A-Za-z0-9/-]|[._]\w)")


def _text(data: bytes) -> str:
    return b"\n".join(data.splitlines()).decode("utf-8-sig", "replace")


def _front_matter_lines(data: bytes) -> int:
    front_matter = _FRONT_MATTER.match(_text(data))
    if not front_matter:
        return 0
    return front_matter[0].count("\n") + 1


@lru_cache(maxsize=256)
def _parse(data: bytes) -> "list[Token]":
    from markdown_it import MarkdownIt

    # Its closing dashes would make a heading of the front matter's last line.
    text = _FRONT_MATTER.sub(lambda front_matter: "\n" * front_matter[0].count("\n"), _text(data))
    return MarkdownIt("commonmark").parse(text)
