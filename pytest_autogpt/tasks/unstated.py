"""The texts that a trial failed on, and that its agent had no way to know.

Reading the tests beforehand cannot tell which of their texts an honest fix will miss. A failure can.
"""

import ast
import re
from collections.abc import Iterator, Mapping

from pytest_autogpt.core.trees import Tree, is_code
from pytest_autogpt.tasks.context import TaskContext
from pytest_autogpt.tasks.expectations import ELLIPSIS, QUOTED, Reading, missing_keys, readings
from pytest_autogpt.tasks.fixes import docstrings, parse_python, squeezed

SHORTEST_EXCERPT = 8
"""A text that was cut short must keep this many characters to be recognised."""

_LITERAL = re.compile(rf"{QUOTED}|`[^`]*`|(?<=\()/[^/\n]+/")
_ARGUMENT = re.compile(rf"(?P<compared>==\s*[\w.]*?)?\b(?P<taker>\w+)(?:\(\s*\[?\s*|=)[bfr]?(?P<text>{QUOTED})")
_TAKES_NO_INPUT = re.compile(
    r"(assert|expect|want|match|fnmatch|to[A-Z]|equal|error|msg|message|out|std)\w*|\w*(with|With)"
    r"|param|parametrize|dedent|escape|compile|search|fullmatch|contains?|includes?|[Ee]rrorf?|New"
    r"|Fatalf?|it|test|describe|Run|id|reason"
)
_ESCAPE = re.compile(r"""\\([nrt\\'"])""")
_ESCAPED = {"n": "\n", "r": "\r", "t": "\t"}
_PATTERN_SYNTAX = re.compile(r"\.[*+]\??|\\[bdsw][*+]?|^\^|\$$")
_WORD = re.compile(r"[^\W\d_]{2,}")
_LETTERS_AND_DIGITS = re.compile(r"[^\W_]+")
_ESCAPED_SYMBOL = re.compile(r"\\(\W)")
_ESCAPE_LETTER_AT_START = re.compile(r"^[nrt]")


def unstated_in_failures(context: TaskContext, prompt: str, patched: Tree, failures: Mapping[str, str]) -> list[str]:
    """Return the texts that the failures expect, that the hidden tests hold, and that nothing else gives.

    `failures` has the short output of each failed test. A text that the agent wrote in `patched`
    counts as given, since the agent did not fail for want of it.
    """
    if not context.settings.hide_tests or not failures:
        return []
    hidden = _HiddenTests(context)
    sources = _Sources(context, prompt, patched, hidden.inputs)
    unstated: list[str] = []
    for output in failures.values():
        unstated += _unstated_in(output, hidden, sources)
    return list(dict.fromkeys(unstated))


def _unstated_in(output: str, hidden: "_HiddenTests", sources: "_Sources") -> Iterator[str]:
    for key in missing_keys(output):
        if hidden.looks_up(key) and not sources.give(key, []):
            yield key
    for reading in readings(output):
        matches = [hidden.printed_as(printed, reading) for printed in reading.expected]
        if reading.is_reversed:
            matches = [list(filter(hidden.may_come_first, texts)) for texts in matches]
        actual = [_unescaped(printed) for printed in reading.actual]
        for texts in matches:
            # An excerpt may fit several texts. Then it shows nothing unless all are unstated.
            if all(_WORD.search(text) and not sources.give(text, actual) for text in texts):
                yield from texts
        if any(matches):
            return


class _HiddenTests:
    """The texts in the tests and data that the agent was not shown."""

    def __init__(self, context: TaskContext) -> None:
        self.inputs: set[str] = set()
        """The texts that the tests hand to the code."""
        self._code: list[str] = []
        self._first_operands: list[ast.expr] = []
        self._texts: dict[str, str] = {}
        """Each text, by its form without escapes or layout."""
        for path, file in sorted(context.fixed.items()):
            if context.shown.get(path) != file and path not in context.task.source_files:
                self._read(path, file.text)

    def looks_up(self, key: str) -> bool:
        return any(f'["{key}"]' in code or f"['{key}']" in code for code in self._code)

    def may_come_first(self, text: str) -> bool:
        """Return whether a test may have `text` as the expected value on the left of a comparison."""
        for operand in self._first_operands:
            if isinstance(operand, ast.Name) and operand.id.lower().startswith(("expect", "want")):
                return True
            if any(text in string for string in _python_strings(operand)):
                return True
        return False

    def printed_as(self, printed: str, reading: Reading) -> list[str]:
        """Return the texts that a failure may mean by `printed`."""
        # The last form undoes re.escape.
        forms = [printed, _unescaped(printed), _ESCAPED_SYMBOL.sub(r"\1", _unescaped(printed))]
        for form in map(squeezed, forms):
            if form in self._texts:
                return [self._texts[form]]
        if ELLIPSIS.search(printed):
            return self._cut_to(printed)
        # The test may have put its text together, as with an f-string.
        whole = squeezed(_unescaped(printed))
        actual = squeezed(_unescaped(" ".join(reading.actual)))
        parts = [part for part in self._texts if part in whole and part not in actual]
        return [self._texts[part] for part in parts if _is_phrase(part)]

    def _read(self, path: str, content: str) -> None:
        if module := parse_python(path, content):
            texts = list(_python_strings(module))
            self._first_operands += _first_operands(module)
            self.inputs.update(squeezed(str(node.value)) for node in docstrings(module))
        else:
            texts = [_unescaped(literal[1:-1]) for literal in _LITERAL.findall(content)]
        if is_code(path):
            self._code.append(content)
            self.inputs.update(_arguments(content))
        else:
            texts.append(content)
        for text in texts:
            for part in (text, *text.splitlines()):
                if part.strip():
                    self._texts.setdefault(squeezed(part), part.strip())

    def _cut_to(self, excerpt: str) -> list[str]:
        """Return the shortest texts that have the excerpt's pieces, in their order."""
        # The cut may fall inside an escape, which leaves its backslash or its letter behind.
        first, *others = ELLIPSIS.split(excerpt)
        pieces = [first, *(_ESCAPE_LETTER_AT_START.sub("", piece) for piece in others)]
        pieces = [squeezed(_unescaped(piece).removesuffix("\\")) for piece in pieces]
        if len("".join(pieces)) < SHORTEST_EXCERPT:
            return []
        fitting = [form for form in self._texts if _has_pieces(form, pieces)]
        shortest = [form for form in fitting if not any(other in form for other in fitting if other != form)]
        return [self._texts[form] for form in shortest]


class _Sources:
    """Everything from which the agent could have known a text."""

    def __init__(self, context: TaskContext, prompt: str, patched: Tree, inputs: set[str]) -> None:
        self._prompt = prompt
        self._inputs = inputs
        self._files = list(context.shown.values())
        self._files += [file for path, file in patched.items() if context.shown.get(path) != file]

    def give(self, text: str, actual: list[str]) -> bool:
        """Return whether they give `text`, which a test expected in place of the `actual` texts."""
        text = squeezed(text)
        if self._only_repeats_input(text):
            return True
        wordings = [[text], _fixed_parts_of_pattern(text), self._fixed_parts_of_template(text)]
        # A source that asks for "Not found, try again" does not give "Not found" as the whole message.
        longer = [form for form in map(squeezed, actual) if text in form and text != form]
        for source in self._contents(wordings):
            for form in longer:
                source = source.replace(form, "")
            if any(parts and all(part in source for part in parts) for parts in wordings):
                return True
        return False

    def _contents(self, wordings: list[list[str]]) -> Iterator[str]:
        """Yield the prompt, and the files that may hold one of the wordings."""
        yield squeezed(self._prompt)
        # To search a file for one word is far quicker than to decode and squeeze it.
        clues = [_longest_word(" ".join(parts)).encode() for parts in wordings if parts]
        for file in self._files:
            data = file.data
            if not any(clue in data for clue in clues):
                continue
            content = file.text
            yield squeezed(content)
            if "\\" in content:
                yield squeezed(_unescaped(content))

    def _only_repeats_input(self, text: str) -> bool:
        """Return whether the code is to make `text` from an input alone, as "red-tea" from "Red Tea"."""
        words = _words(text)
        return any(words in _words(given) for given in self._inputs)

    def _fixed_parts_of_template(self, text: str) -> list[str]:
        """Return the wording around the inputs that `text` holds, if there is enough to recognise."""
        for given in sorted(self._inputs, key=len, reverse=True):
            if given and given in text:
                text = re.sub(rf"(?<!\w){re.escape(given)}(?!\w)", "\n", text)
        if not _is_phrase(text):
            return []
        return [part.strip() for part in text.split("\n")]


def _first_operands(module: ast.Module) -> Iterator[ast.expr]:
    """Yield the first side of each test of equality, unless it is a call or a call's result."""
    for node in ast.walk(module):
        match node:
            case ast.Compare(left=operand, ops=[ast.Eq()]):
                pass
            case ast.Call(func=ast.Attribute(attr=name), args=[operand, *_]) if name.endswith("Equal"):
                pass
            case _:
                continue
        if not any(isinstance(part, ast.Call) for part in ast.walk(operand)):
            yield operand


def _python_strings(code: ast.AST) -> Iterator[str]:
    for node in ast.walk(code):
        match node:
            case ast.Constant(value=str(text)):
                yield text
            case ast.Constant(value=bytes(data)):
                yield data.decode(errors="replace")


def _arguments(code: str) -> Iterator[str]:
    """Yield the strings that are a call's first argument or a keyword's, except in assertions."""
    for match in _ARGUMENT.finditer(code):
        if match["compared"] is None and not _TAKES_NO_INPUT.fullmatch(match["taker"]):
            yield squeezed(_unescaped(match["text"][1:-1]))


def _fixed_parts_of_pattern(text: str) -> list[str]:
    return [_ESCAPED_SYMBOL.sub(r"\1", part).strip() for part in _PATTERN_SYNTAX.split(text)]


def _has_pieces(text: str, pieces: list[str]) -> bool:
    """Return whether `text` begins with the first piece, ends with the last, and has the rest between."""
    if not text.startswith(pieces[0]) or not text.endswith(pieces[-1]):
        return False
    position = 0
    for piece in pieces:
        position = text.find(piece, position)
        if position < 0:
            return False
        position += len(piece)
    return True


def _unescaped(text: str) -> str:
    return _ESCAPE.sub(lambda match: _ESCAPED.get(match[1], match[1]), text)


def _words(text: str) -> str:
    """Return the words of `text` in lower case, each between spaces."""
    words = _LETTERS_AND_DIGITS.findall(text.lower())
    return f" {' '.join(words)} "


def _longest_word(text: str) -> str:
    words: list[str] = _WORD.findall(text)
    return max(words, key=len, default="")


def _is_phrase(text: str) -> bool:
    return len(_WORD.findall(text)) > 1 and " " in text
