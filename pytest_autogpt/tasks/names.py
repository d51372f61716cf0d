"""The names that a task's real fix brings into the code."""

import ast
import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

from pytest_autogpt.core.trees import Tree
from pytest_autogpt.tasks.context import TaskContext
from pytest_autogpt.tasks.fixes import Fix, parse_python

_DECLARED = re.compile(
    r"\b(?:function\*?|class|const|let|var|type|interface|enum|struct|trait|fn|def|func(?: \([^)]*\))?)\s+(\w+)"
    r"|^\s+(\w+)\??(?::\s|\s+[\w\[\]*.]+$)",
    re.MULTILINE,
)


@dataclass(frozen=True)
class Definition:
    """A name, and how other code reaches it: by importing it, after a dot, or as a keyword argument."""

    name: str
    kind: Literal["global", "member", "parameter"] = "global"
    owner: str = ""
    """The class of a member, or the function of a parameter, with its own class if it has one."""

    @property
    def label(self) -> str:
        if self.kind == "parameter":
            return f"the parameter `{self.name}` of `{self.owner}`"
        return f"`{self.owner}.{self.name}`" if self.owner else f"`{self.name}`"


def introduced(context: TaskContext) -> tuple[str, ...]:
    """Return the names that the real fix introduced, which no file had before.

    An overlay that uses one leaks the answer.
    """
    return tuple(sorted(name for name in defined_by(context.fix) if not is_used_in(name, context.before)))


def defined_by(fix: Fix) -> set[str]:
    """Return the names that a fix defines in a file which did not define them."""
    names = set()
    for path, code in fix.new.items():
        old = {definition.name for definition in definitions(path, fix.old[path])}
        names |= {definition.name for definition in definitions(path, code)} - old
    return names


def is_used_in(name: str, tree: Tree) -> bool:
    word = name.encode()
    return any(word in file.data and re.search(rb"\b%s\b" % word, file.data) for file in tree.values())


def definitions(path: str, code: str) -> list[Definition]:
    if module := parse_python(path, code):
        return list(dict.fromkeys(_python_definitions(module, "", local=False)))
    return list(dict.fromkeys(_other_definitions(code)))


def _other_definitions(code: str) -> Iterator[Definition]:
    for declaration in _DECLARED.finditer(code):
        name, field = declaration.groups()
        line_start = code.rfind("\n", 0, declaration.end()) + 1
        if field:
            yield Definition(field, "member")
        elif code[line_start] not in " \t":
            yield Definition(name, "global")
        elif not declaration[0].startswith(("const", "let", "var")):
            yield Definition(name, "member")


def _python_definitions(parent: ast.AST, owner: str, *, local: bool) -> Iterator[Definition]:
    def defined(name: str) -> Definition:
        return Definition(name, "member" if owner else "global", owner)

    for node in ast.iter_child_nodes(parent):
        match node:
            case ast.ClassDef(name=name) if not local:
                yield defined(name)
                yield from _python_definitions(node, f"{owner}.{name}".lstrip("."), local=False)
            case ast.FunctionDef(name=name, args=args) | ast.AsyncFunctionDef(name=name, args=args) if not local:
                yield defined(name)
                for argument in [*args.args, *args.kwonlyargs]:
                    if argument.arg not in ("self", "cls"):
                        yield Definition(argument.arg, "parameter", f"{owner}.{name}".lstrip("."))
                yield from _python_definitions(node, owner, local=True)
            case ast.Name(id=name, ctx=ast.Store()) if not local:
                yield defined(name)
            case ast.Attribute(value=ast.Name(id="self"), attr=name, ctx=ast.Store()):
                yield defined(name)
            case ast.ImportFrom(names=names, level=level) if not local:
                # Only what is exported again: `import x as x`, or from the package's own modules.
                yield from (Definition(alias.asname or alias.name) for alias in names if level or alias.asname)
            case _:
                yield from _python_definitions(node, owner, local=local)
