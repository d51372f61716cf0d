"""What a task's tests need that only its real fix has, and that an agent who cannot see them could not guess."""

import ast
import posixpath
import re
from collections.abc import Iterator
from functools import cached_property

from pytest_autogpt.core.trees import text_of
from pytest_autogpt.tasks.context import TaskContext
from pytest_autogpt.tasks.fixes import parse_python, squeezed
from pytest_autogpt.tasks.names import Definition, definitions
from pytest_autogpt.tasks.usage import Usage

LONGEST_MESSAGE = 200

_RAISED_TYPE = re.compile(r"\b(?:raise|throw new) (?:\w+\.)*([A-Z]\w+)")
_ESCAPE_OR_ANCHOR = re.compile(r"\\(\W)|^\^|\$$")
_WILDCARD = re.compile(r"\.[*+]|\\[dsw][*+]?")
_WORD = re.compile(r"[^\W\d]{2,}")
_MODULE_FILE_ENDING = re.compile(r"(/__init__|/index|/mod)?\.\w+$")


class Needs:
    def __init__(self, context: TaskContext) -> None:
        self._context = context
        self._tests = Usage()
        self._fix = Usage()
        self._data: list[str] = []
        before = context.shown
        fixed = context.fixed
        for path in sorted(fixed):
            if before.get(path) == fixed[path] or context.layout.role(path) != "test":
                continue
            if context.layout.is_runnable(path) or path.endswith(".py"):
                self._tests.read(path, fixed[path].text, text_of(before, path))
            else:
                self._data.append(fixed[path].text)
        for path in context.task.source_files:
            self._fix.read(path, text_of(fixed, path), text_of(before, path))

    def names(self) -> Iterator[str]:
        """Yield a description of each new file and name that the tests use."""
        before = self._context.before
        fixed = self._context.fixed
        for path in self._context.task.source_files:
            if path in fixed and path not in before and self._names_file(path):
                yield f"the file {path}"
            old = definitions(path, text_of(before, path))
            for definition in definitions(path, text_of(fixed, path)):
                if definition not in old and self._is_used(definition, path, old):
                    yield f"{definition.label} in {path}"

    def exceptions(self) -> list[str]:
        """Return the types that the fix begins to raise, and that the tests name."""
        raised = _RAISED_TYPE.findall("\n".join(self._context.fix.added))
        return sorted(self._tests.words.intersection(raised))

    def messages(self) -> list[str]:
        """Return the new text that the fix produces or accepts, as far as the tests hold it."""
        names = " ".join(self.names())
        texts = dict.fromkeys(self._new_texts_in_tests())
        unique = [text for text in texts if f"`{text}`" not in names and f".{text}`" not in names]
        return [text for text in unique if not any(text != other and text in other for other in unique)]

    def numbers(self) -> list[str]:
        """Return the unusual numbers that the fix brings and the tests hold too, such as a limit or an exit status."""
        shared = self._fix.numbers & self._tests.numbers
        return sorted(number for number in shared if len(number) > 1 and self._is_new_number(number))

    def _new_texts_in_tests(self) -> Iterator[str]:
        # A test's string may be a regular expression.
        expected = [squeezed(_ESCAPE_OR_ANCHOR.sub(r"\1", text)) for text in self._tests.strings]
        pieces = [piece.strip() for text in expected for piece in _WILDCARD.split(text)]
        data = squeezed(" ".join(self._data))
        for fragment in map(squeezed, self._fix.fragments()):
            if not self._is_new_text(fragment):
                continue
            if not _is_phrase(fragment):
                if fragment in expected and len(fragment) > 2:
                    yield fragment
                continue
            message = next((text for text in expected if fragment in text), None)
            if message:
                yield message if len(message) <= LONGEST_MESSAGE else fragment
            for piece in pieces:
                if piece in fragment and _is_phrase(piece) and self._is_new_text(piece):
                    yield piece
            if not message and fragment in data:
                yield fragment

    @cached_property
    def _old_source(self) -> str:
        return squeezed(" ".join(self._context.fix.old.values()))

    def _is_new_text(self, text: str) -> bool:
        return bool(_WORD.search(text)) and text not in self._old_source

    def _is_new_number(self, number: str) -> bool:
        return not re.search(rf"\b{re.escape(number)}\b", self._old_source)

    def _names_file(self, path: str) -> bool:
        name = posixpath.basename(path)
        module = _MODULE_FILE_ENDING.sub("", path).rpartition("/")[2]
        if path.endswith(".py") and module in self._tests.words:
            return True
        path_to_file = re.compile(rf"(^|/){re.escape(name)}$|/{re.escape(module)}(\.\w+)?$")
        return any(path_to_file.search(text) for text in self._tests.strings)

    def _is_used(self, new: Definition, path: str, old: list[Definition]) -> bool:
        if new.kind == "parameter":
            return self._is_parameter_used(new, old)
        if new.kind == "member":
            return self._is_member_used(new, path, old)
        if not self._tests.is_parsed:
            return new.name in self._tests.words
        modules = {module for module, name in self._tests.imports if name == new.name}
        if _is_private(new.name):
            # Another module may have a private name that is spelled the same.
            modules &= {*path.replace("/", ".").split("."), ""}
        return bool(modules)

    def _is_parameter_used(self, parameter: Definition, old: list[Definition]) -> bool:
        owners = parameter.owner.split(".")
        called = owners[-1]
        if called in ("__init__", "__new__") and len(owners) > 1:
            called = owners[-2]
        takers = {function for function, keyword in self._tests.keywords if keyword == parameter.name}
        if called in takers:
            return True
        # A public function that was there before is often reached through another, which hands its keywords on.
        is_public = not any(map(_is_private, owners))
        was_there = any(definition.owner == parameter.owner for definition in old)
        return is_public and was_there and bool(takers)

    def _is_member_used(self, member: Definition, path: str, old: list[Definition]) -> bool:
        tests = self._tests
        if member.name.startswith("__") and member.name.endswith("__"):
            return False
        if not tests.is_parsed:
            return member.name in tests.members
        owners = member.owner.split(".")
        is_visible = all(owner in tests.words or not _is_private(owner) for owner in owners)
        is_named = member.name in tests.members or (owners[-1], member.name) in tests.keywords
        return is_visible and is_named and not self._is_inherited(member, path, old)

    def _is_inherited(self, member: Definition, path: str, old: list[Definition]) -> bool:
        """Return whether a base class in the same file had the name. Then to override it is just one way to the fix."""
        module = parse_python(path, text_of(self._context.fixed, path))
        if not module:
            return False
        classes = {node.name: node for node in ast.walk(module) if isinstance(node, ast.ClassDef)}
        lineage = [member.owner]
        # The list grows as the loop finds the bases of bases.
        for name in lineage:
            if name in classes:
                bases = [ast.unparse(base).partition("[")[0] for base in classes[name].bases]
                lineage += [base for base in bases if base not in lineage]
        return any(Definition(member.name, "member", base) in old for base in lineage[1:])


def _is_private(name: str) -> bool:
    return name.startswith("_") and not name.endswith("__")


def _is_phrase(text: str) -> bool:
    return len(_WORD.findall(text)) > 1 and " " in text
