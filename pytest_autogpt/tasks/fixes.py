"""A real fix as text: what it adds and removes, and whether a statement quotes it."""

import ast
import re
import warnings
from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property, lru_cache
from itertools import filterfalse

SHORTEST_QUOTE = 12

_NOT_CODE = re.compile(r"(import|from|use|package)\s|#|//|\*|\"\"\"|@")
_CODE_SIGN = re.compile(r"[=(\[{+*<>]|^return\b")
_BLOCK = re.compile(r"^[ \t]*(```|~~~).*?(?:\n[ \t]*\1|\Z)|\S.*?(?=\n[ \t]*(?:\n|[-*+] |```|~~~)|\Z)", re.M | re.S)
_SENTENCE_END = re.compile(r"(?<=[.!?])\s+(?=[A-Z`])")
_BLANK_LINES = re.compile(r"\n\s*\n")
_CODE_SIGN_IN_PROSE = re.compile(r"[=\[{+*<>]|\w\(|\breturn\b")


@dataclass(frozen=True)
class Fix:
    """The text of a task's source files before and after its real fix, by path. A missing file is empty."""

    old: Mapping[str, str]
    new: Mapping[str, str]

    @cached_property
    def added(self) -> Counter[str]:
        return _lines_beyond(self.new, self.old)

    @cached_property
    def removed(self) -> Counter[str]:
        return _lines_beyond(self.old, self.new)

    @property
    def size(self) -> int:
        """The lines that it adds and removes, less blank ones and those that only move."""
        return self.added.total() + self.removed.total()

    def quoted_in(self, text: str) -> list[str]:
        """Return the new lines of code that `text` holds."""
        text = squeezed(text)
        return [line for line in self._new_lines if line in text and is_telling_code(line) and self._is_new_code(line)]

    def unquoted(self, text: str) -> str:
        """Return `text` without the sentences and blocks of code that quote the fix."""
        if not self.quoted_in(text):
            return text
        text = _BLOCK.sub(self._unquoted_block, text)
        return _BLANK_LINES.sub("\n\n", text).strip()

    def _unquoted_block(self, block: re.Match[str]) -> str:
        """Return what is kept of a paragraph, an item of a list or a block of code."""
        if not self.quoted_in(block[0]):
            return block[0]
        is_fenced = bool(block[1])
        is_indented = block.string[: block.start()].endswith(("  ", "\t"))
        if is_fenced or is_indented:
            return ""
        sentences = _SENTENCE_END.split(block[0])
        rest = " ".join(sentence for sentence in sentences if not self.quoted_in(sentence))
        if self.quoted_in(rest):
            return ""
        return rest

    @cached_property
    def _new_lines(self) -> list[str]:
        """The lines that their file did not have at all. These are quicker to find than those that are `added`."""
        lines: list[str] = []
        for path, text in self.new.items():
            known = set(self.old[path].splitlines())
            lines += map(squeezed, filterfalse(known.__contains__, text.splitlines()))
        return list(dict.fromkeys(lines))

    def _is_new_code(self, line: str) -> bool:
        for path, text in self.new.items():
            is_new = _has_line(text, line) and not _has_line(self.old[path], line)
            if is_new and not any(line in docstring for docstring in _docstrings_of(path, text)):
                return True
        return False


def squeezed(text: str) -> str:
    return " ".join(text.split())


def is_telling_code(line: str) -> bool:
    """Return whether a line is code, and long enough that quoting it gives something away."""
    return len(line) >= SHORTEST_QUOTE and bool(_CODE_SIGN.search(line)) and not _NOT_CODE.match(line)


def may_quote_code(text: str) -> bool:
    """Return whether `text` could quote any fix at all. This is far quicker than reading one."""
    return bool(_CODE_SIGN_IN_PROSE.search(text))


def parse_python(path: str, code: str | bytes) -> ast.Module | None:
    """Return the syntax tree of a Python file. Other files have none, nor those for another version of Python."""
    if not path.endswith((".py", ".pyi")):
        return None
    try:
        with warnings.catch_warnings(action="ignore"):
            return ast.parse(code)
    except (SyntaxError, ValueError, RecursionError):
        return None


def docstrings(module: ast.AST | None) -> Iterator[ast.Constant]:
    """Yield each string that stands as a statement. No expression holds one, so those are not searched."""
    waiting = [module] if module else []
    while waiting:
        node = waiting.pop()
        if isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant) and isinstance(node.value.value, str):
            yield node.value
        waiting += [child for child in ast.iter_child_nodes(node) if not isinstance(child, ast.expr)]


@lru_cache(maxsize=8)
def _docstrings_of(path: str, code: str) -> list[str]:
    return [squeezed(str(docstring.value)) for docstring in docstrings(parse_python(path, code))]


def _has_line(text: str, line: str) -> bool:
    """Only the lines that have its longest word are squeezed, which saves most of the time."""
    word = max(line.split(), key=len)
    return any(squeezed(candidate) == line for candidate in text.splitlines() if word in candidate)


def _lines(text: str) -> Iterator[str]:
    return filter(None, map(squeezed, text.splitlines()))


def _lines_beyond(texts: Mapping[str, str], others: Mapping[str, str]) -> Counter[str]:
    """Count the lines that each text has more often than the other text at its path."""
    lines: Counter[str] = Counter()
    for path, text in texts.items():
        surplus = Counter(text.splitlines()) - Counter(others[path].splitlines())
        lines.update(_lines("\n".join(surplus.elements())))
    return lines
