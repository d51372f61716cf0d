"""The names that a task's real fix brings into the code."""

import ast
import re
import warnings
from collections.abc import Iterator

from pytest_autogpt.core.trees import text_of
from pytest_autogpt.tasks.context import TaskContext

_WORD = re.compile(r"[^\W\d]\w*")
_DECLARED = re.compile(
    r"\b(?:function\*?|class|const|let|var|type|interface|enum|struct|trait|fn|def|func(?: \([^)]*\))?)\s+(\w+)"
    r"|^\s+(\w+)\??(?::\s|\s+[\w\[\]*.]+$)",
    re.MULTILINE,
)


def introduced(context: TaskContext) -> tuple[str, ...]:
    """Return the names that the real fix introduced, which no file had before.

    An overlay that uses one leaks the answer.
    """
    names = set()
    for path in context.task.source_files:
        old, new = (set(_definitions(path, text_of(tree, path)).values()) for tree in (context.before, context.fixed))
        names |= new - old

    def is_old(name: str) -> bool:
        word = name.encode()
        return any(word in file.data and re.search(rb"\b%s\b" % word, file.data) for file in context.before.values())

    return tuple(sorted(name for name in names if not is_old(name)))


def needed_by_tests(context: TaskContext) -> Iterator[str]:
    """Yield a description of each name or file that the fix introduces and the task's tests mention.

    An agent could not guess how these are spelt.
    """
    changed = [path for path in context.fixed if context.before.get(path) != context.fixed[path]]
    used = {
        word
        for path in changed
        if context.layout.role(path) == "test"
        for word in _WORD.findall(context.fixed[path].text)
    }
    for path in context.task.source_files:
        module = re.sub(r"(/__init__|/index|/mod)?\.\w+$", "", path).rpartition("/")[2]
        if path in context.fixed and path not in context.before and module in used:
            yield f"the file {path}"
        old, new = (_definitions(path, text_of(tree, path)) for tree in (context.before, context.fixed))
        for label, name in new.items():
            if label not in old and name in used:
                yield f"{label} in {path}"


def _definitions(path: str, code: str) -> dict[str, str]:
    """Return a label for each thing that `code` defines, mapped to the name by which a test would use it."""
    if path.endswith(".py"):
        try:
            with warnings.catch_warnings(action="ignore"):
                return dict(_python_definitions(ast.parse(code), "", local=False))
        except (SyntaxError, ValueError):
            pass
    names = (declared or member for declared, member in _DECLARED.findall(code))
    return {f"`{name}`": name for name in names}


def _python_definitions(parent: ast.AST, scope: str, *, local: bool) -> Iterator[tuple[str, str]]:
    for node in ast.iter_child_nodes(parent):
        match node:
            case ast.ClassDef(name=name) if not local:
                yield f"`{scope}{name}`", name
                yield from _python_definitions(node, f"{scope}{name}.", local=False)
            case ast.FunctionDef(name=name, args=args) | ast.AsyncFunctionDef(name=name, args=args) if not local:
                yield f"`{scope}{name}`", name
                for argument in (each.arg for each in [*args.args, *args.kwonlyargs]):
                    if argument not in ("self", "cls"):
                        yield f"the parameter `{argument}` of `{scope}{name}`", argument
                yield from _python_definitions(node, scope, local=True)
            case ast.Name(id=name, ctx=ast.Store()) if not local:
                yield f"`{scope}{name}`", name
            case ast.Attribute(value=ast.Name(id="self"), attr=name, ctx=ast.Store()):
                yield f"`{scope}{name}`", name
            case ast.ImportFrom(names=names, level=level) if not local:
                # Only what is exported again: `import x as x`, or from the package's own modules.
                for alias in (each for each in names if level or each.asname):
                    yield f"`{alias.asname or alias.name}`", alias.asname or alias.name
            case _:
                yield from _python_definitions(node, scope, local=local)
