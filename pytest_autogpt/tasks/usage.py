"""What a piece of test code uses: names by the way that it reaches them, and literal values."""

import ast
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

from pytest_autogpt.tasks.fixes import docstrings, parse_python

_WORD = re.compile(r"[^\W\d]\w*")
_STRING = re.compile(r""""((?:[^"\\\n]|\\.)*)"|'((?:[^'\\\n]|\\.)*)'|`([^`]*)`|(?<=[(,])\s*/([^/\n]+)/""")
_PLACEHOLDER = re.compile(r"\$?\{[^{}]*\}|%(?:\(\w+\))?[-+#.\d]*[a-zA-Z]")
_NUMBER = re.compile(r"(?<![\w.])\d+(?:\.\d+)?(?![\w.])")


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
            known = {ast.dump(each) for each in _units(parse_python(path, old))}
            new = [each for each in _units(module) if isinstance(each, ast.Import) or ast.dump(each) not in known]
            self._read_python(new, {id(each) for each in docstrings(module)})
            return
        known = set(old.splitlines())
        text = "\n".join(line for line in code.splitlines() if line not in known)
        prose = re.sub(r"(?m)^\s*(//|#|/?\*).*", "", text)
        self.is_parsed = False
        self.strings += ("".join(found) for found in _STRING.findall(prose))
        self.words.update(_WORD.findall(_STRING.sub("", prose)))
        self.members.update(re.findall(r"\.(\w+)", prose), re.findall(r"(\w+):", prose))
        self.numbers.update(_NUMBER.findall(_STRING.sub("", prose)))

    def fragments(self) -> Iterator[str]:
        """Yield the fixed parts of its strings, which may be templates."""
        for text in self.strings:
            yield from (line.strip() for part in _PLACEHOLDER.split(text) for line in part.splitlines())

    def _read_python(self, units: Iterable[ast.AST], documentation: set[int]) -> None:
        for node in (node for unit in units for node in ast.walk(unit)):
            match node:
                case ast.ImportFrom(module=module, names=names):
                    self.imports.update((_last(module or ""), each.name) for each in names)
                    self.words.update((module or "").split("."), (each.name for each in names))
                case ast.Import(names=names):
                    self.words.update(part for each in names for part in each.name.split("."))
                case ast.Attribute(value=value, attr=name):
                    self.imports.add((_last(ast.unparse(value)), name))
                    self.members.add(name)
                    self.words.add(name)
                case ast.Name(id=name):
                    self.words.add(name)
                case ast.Call(func=function, keywords=keywords):
                    self.keywords.update((_last(ast.unparse(function)), each.arg or "") for each in keywords)
                case ast.Dict(keys=keys):
                    self.keywords.update(("", str(key.value)) for key in keys if isinstance(key, ast.Constant))
                case ast.Constant(value=str(text)) if id(node) not in documentation:
                    self.strings.append(text)
                    # Such as a target of mock.patch.
                    if re.fullmatch(r"\w+(\.\w+)+|_\w+", text):
                        self.imports.add((_last(text.rpartition(".")[0]), _last(text)))
                        self.members.add(_last(text))
                        self.words.update(text.split("."))
                case ast.Constant(value=int() | float() as number) if not isinstance(number, bool):
                    self.numbers.add(str(number))


def _units(parent: ast.Module | ast.ClassDef | None) -> Iterator[ast.AST]:
    """Yield the statements of a module and of its classes, and each name that it imports as a statement of its own."""
    for node in parent.body if parent else ():
        if isinstance(node, ast.ClassDef):
            yield from (*node.bases, *node.decorator_list, *_units(node))
        elif isinstance(node, ast.ImportFrom):
            yield from (ast.ImportFrom(node.module, [each], node.level) for each in node.names)
        else:
            yield node


def _last(dotted: str) -> str:
    return dotted.rpartition(".")[2]
