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


class Needs:
    def __init__(self, context: TaskContext) -> None:
        self._context, self._tests, self._fix, self._data = context, Usage(), Usage(), list[str]()
        before, fixed = context.shown, context.fixed
        for path in sorted(fixed):
            if before.get(path) != fixed[path] and context.layout.role(path) == "test":
                if context.layout.is_runnable(path) or path.endswith(".py"):
                    self._tests.read(path, fixed[path].text, text_of(before, path))
                else:
                    self._data.append(fixed[path].text)
        for path in context.task.source_files:
            self._fix.read(path, text_of(fixed, path), text_of(before, path))

    def names(self) -> Iterator[str]:
        """Yield a description of each new file and name that the tests use."""
        before, fixed = self._context.before, self._context.fixed
        for path in self._context.task.source_files:
            if path in fixed and path not in before and self._names_file(path):
                yield f"the file {path}"
            old = definitions(path, text_of(before, path))
            for each in definitions(path, text_of(fixed, path)):
                if each not in old and self._is_used(each, path, old):
                    yield f"{each.label} in {path}"

    def exceptions(self) -> list[str]:
        """Return the types that the fix begins to raise, and that the tests name."""
        raised = re.findall(r"\b(?:raise|throw new) (?:\w+\.)*([A-Z]\w+)", "\n".join(self._context.fix.added))
        return sorted(self._tests.words.intersection(raised))

    def messages(self) -> list[str]:
        """Return the new text that the fix produces or accepts, as far as the tests hold it."""
        expected = [squeezed(re.sub(r"\\(\W)|^\^|\$$", r"\1", text)) for text in self._tests.strings]
        pieces = [piece.strip() for text in expected for piece in re.split(r"\.[*+]|\\[dsw][*+]?", text)]
        data, found = squeezed(" ".join(self._data)), []
        for fragment in filter(self._is_new_text, map(squeezed, self._fix.fragments())):
            if not _is_phrase(fragment):
                found += [fragment] * (fragment in expected and len(fragment) > 2)
                continue
            whole = [text if len(text) <= LONGEST_MESSAGE else fragment for text in expected if fragment in text]
            parts = [piece for piece in pieces if piece in fragment and _is_phrase(piece) and self._is_new_text(piece)]
            found += [*whole[:1], *parts, *[fragment] * (not whole and fragment in data)]
        told = " ".join(self.names())
        unique = [text for text in dict.fromkeys(found) if f"`{text}`" not in told and f".{text}`" not in told]
        return [text for text in unique if not any(text != other and text in other for other in unique)]

    def numbers(self) -> list[str]:
        """Return the unusual numbers that the fix brings and the tests hold too, such as a limit or an exit status."""
        shared = self._fix.numbers & self._tests.numbers
        return sorted(n for n in shared if len(n) > 1 and not re.search(rf"\b{re.escape(n)}\b", self._old_source))

    @cached_property
    def _old_source(self) -> str:
        return squeezed(" ".join(self._context.fix.old.values()))

    def _is_new_text(self, text: str) -> bool:
        return bool(re.search(r"[^\W\d]{2}", text)) and text not in self._old_source

    def _names_file(self, path: str) -> bool:
        name = posixpath.basename(path)
        module = re.sub(r"(/__init__|/index|/mod)?\.\w+$", "", path).rpartition("/")[2]
        is_imported = path.endswith(".py") and module in self._tests.words
        return is_imported or any(
            re.search(rf"(^|/){re.escape(name)}$|/{re.escape(module)}(\.\w+)?$", text) for text in self._tests.strings
        )

    def _is_used(self, new: Definition, path: str, old: list[Definition]) -> bool:
        tests, owners = self._tests, new.owner.split(".")
        if new.name.startswith("__") and new.name.endswith("__") and new.kind == "member":
            return False
        if new.kind == "parameter":
            called = owners[-2] if owners[-1] in ("__init__", "__new__") and len(owners) > 1 else owners[-1]
            callers = {function for function, keyword in tests.keywords if keyword == new.name}
            # A public function that was there before is often reached through another, which hands its keywords on.
            is_reached = not any(map(_is_private, owners)) and any(each.owner == new.owner for each in old)
            return called in callers or (is_reached and bool(callers))
        if not tests.is_parsed:
            return new.name in (tests.members if new.kind == "member" else tests.words)
        if new.kind == "member":
            is_visible = all(owner in tests.words or not _is_private(owner) for owner in owners)
            is_named = new.name in tests.members or (owners[-1], new.name) in tests.keywords
            return is_visible and is_named and not self._is_inherited(new, path, old)
        modules = {*re.split(r"[/.]", path), ""} if _is_private(new.name) else None
        return any(name == new.name and (modules is None or module in modules) for module, name in tests.imports)

    def _is_inherited(self, member: Definition, path: str, old: list[Definition]) -> bool:
        """Return whether a base class in the same file had the name. Then to override it is just one way to the fix."""
        module = parse_python(path, text_of(self._context.fixed, path))
        classes = {n.name: n for n in ast.walk(module) if isinstance(n, ast.ClassDef)} if module else {}
        line = [member.owner]
        for name in line:
            bases = (ast.unparse(base).partition("[")[0] for base in classes[name].bases) if name in classes else ()
            line += [base for base in bases if base not in line]
        return any(Definition(member.name, "member", base) in old for base in line[1:])


def _is_private(name: str) -> bool:
    return name.startswith("_") and not name.endswith("__")


def _is_phrase(text: str) -> bool:
    return len(re.findall(r"[^\W\d]{2,}", text)) > 1 and " " in text
