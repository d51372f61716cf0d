"""What a piece of test code uses: names by the way that it reaches them, and literal values."""

import ast
import re
from collections.abc import Iterator
from dataclasses import dataclass, field

from pytest_autogpt.tasks.fixes import docstrings, parse_python

_WORD = re.compile(r"[^\W\d]\w*")
_STRING = re.compile(r""""((?:[^"\\\n]|\\.)*)"|'((?:[^'\\\n]|\\.)*)'|`([^`]*)`|(?<=[(,])\s*/([^/\n]+)/""")
_PLACEHOLDER = re.compile(r"\$?\{[^{}]*\}|%(?:\(\w+\))?[-+#.\d]*[a-zA-Z]")
_NUMBER = re.compile(r"(?<![\w.])\d+(?:\.\d+)?(?![\w.])")
_COMMENT_LINE = re.compile(r"(?m)^\s*(//|#|/?\*).*")
_NAME_AFTER_DOT = re.compile(r"\.(\w+)")
_NAME_BEFORE_COLON = re.compile(r"(\w+):")
_DOTTED_OR_PRIVATE_NAME = re.compile(r"\w+(\.\w+)+|_\w+")


@dataclass
class Usage:
    imports: set[tuple[str, str]] = field(default_factory=set)
    """Each name that is taken from a module, after the last part of that module's name."""
    members: set[str] = field(default_factory=set)
    """The names after a dot."""
    keywords: set[tuple[str, str]] = field(default_factory=set)
    """Each keyword argument, after the name of what is called."""
    words: set[str] = field(default_factory=set)
    """All the names in the code."""
    strings: list[str] = field(default_factory=list)
    numbers: set[str] = field(default_factory=set)
    is_parsed: bool = True

    def read(self, path: str, code: str, old: str) -> None:
        """Take in the parts of a file that its `old` text does not have."""
        if module := parse_python(path, code):
            self._read_python(module, parse_python(path, old))
        else:
            self._read_text(code, old)

    def fragments(self) -> Iterator[str]:
        """Yield the fixed parts of its strings, which may be templates."""
        for text in self.strings:
            for part in _PLACEHOLDER.split(text):
                for line in part.splitlines():
                    yield line.strip()

    def _read_text(self, code: str, old: str) -> None:
        known = set(old.splitlines())
        new_lines = [line for line in code.splitlines() if line not in known]
        text = _COMMENT_LINE.sub("", "\n".join(new_lines))
        without_strings = _STRING.sub("", text)
        self.is_parsed = False
        self.strings += ["".join(groups) for groups in _STRING.findall(text)]
        self.words.update(_WORD.findall(without_strings))
        self.members.update(_NAME_AFTER_DOT.findall(text))
        self.members.update(_NAME_BEFORE_COLON.findall(text))
        self.numbers.update(_NUMBER.findall(without_strings))

    def _read_python(self, module: ast.Module, old: ast.Module | None) -> None:
        known = {ast.dump(unit) for unit in _units(old)}
        documentation = {id(docstring) for docstring in docstrings(module)}
        for unit in _units(module):
            if isinstance(unit, ast.Import) or ast.dump(unit) not in known:
                for node in ast.walk(unit):
                    self._read_node(node, documentation)

    def _read_node(self, node: ast.AST, documentation: set[int]) -> None:
        match node:
            case ast.ImportFrom(module=module, names=aliases):
                module = module or ""
                self.words.update(module.split("."))
                for alias in aliases:
                    self.imports.add((_last(module), alias.name))
                    self.words.add(alias.name)
            case ast.Import(names=aliases):
                for alias in aliases:
                    self.words.update(alias.name.split("."))
            case ast.Attribute(value=value, attr=name):
                self.imports.add((_last(ast.unparse(value)), name))
                self.members.add(name)
                self.words.add(name)
            case ast.Name(id=name):
                self.words.add(name)
            case ast.Call(func=function, keywords=keywords):
                for keyword in keywords:
                    self.keywords.add((_last(ast.unparse(function)), keyword.arg or ""))
            case ast.Dict(keys=keys):
                for key in keys:
                    if isinstance(key, ast.Constant):
                        self.keywords.add(("", str(key.value)))
            case ast.Constant(value=str(text)) if id(node) not in documentation:
                self.strings.append(text)
                # The string may name something, as the target of mock.patch does.
                if _DOTTED_OR_PRIVATE_NAME.fullmatch(text):
                    owner, _, name = text.rpartition(".")
                    self.imports.add((_last(owner), name))
                    self.members.add(name)
                    self.words.update(text.split("."))
            case ast.Constant(value=int() | float() as number) if not isinstance(number, bool):
                self.numbers.add(str(number))


def _units(parent: ast.Module | ast.ClassDef | None) -> Iterator[ast.AST]:
    """Yield the statements of a module and of its classes, and each name that it imports as a statement of its own."""
    if not parent:
        return
    for node in parent.body:
        if isinstance(node, ast.ClassDef):
            yield from node.bases
            yield from node.decorator_list
            yield from _units(node)
        elif isinstance(node, ast.ImportFrom):
            for alias in node.names:
                yield ast.ImportFrom(node.module, [alias], node.level)
        else:
            yield node


def _last(dotted: str) -> str:
    return dotted.rpartition(".")[2]
