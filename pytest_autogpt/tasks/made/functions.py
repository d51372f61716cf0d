"""The functions of a source file, and what it takes to remove the body of one."""

import ast
import inspect
import itertools
import re
from collections.abc import Iterator
from dataclasses import dataclass

from pytest_autogpt.core.records import Splice
from pytest_autogpt.tasks.fixes import parse_python

_Definition = ast.FunctionDef | ast.AsyncFunctionDef
_BLANK_OR_COMMENT = re.compile(rb"\s*(#|$)")


@dataclass(frozen=True, kw_only=True)
class Function:
    path: str
    name: str
    """With its class, as in ``Cart.total``."""
    lines: range
    """Its lines, counted from 1, decorators included."""
    statements: int
    documentation: str
    body: str
    removal: Splice
    """What replaces its body with a line that fails. The signature and the documentation stay."""

    @property
    def key(self) -> str:
        return f"{self.path}::{self.name}"

    @property
    def word(self) -> str:
        """The name by which other code calls it."""
        *owners, name = self.name.split(".")
        if owners and name.startswith("__") and name.endswith("__"):
            return owners[-1]
        return name


def python_functions(path: str, code: bytes) -> list[Function]:
    module = parse_python(path, code)
    if not module:
        return []
    lines = code.splitlines(keepends=True)
    offsets = list(itertools.accumulate(map(len, lines), initial=0))
    functions = []
    for name, node in _definitions(module, ""):
        if function := _function(path, name, node, lines, offsets):
            functions.append(function)
    return functions


def _definitions(parent: ast.AST, scope: str) -> Iterator[tuple[str, _Definition]]:
    for node in ast.iter_child_nodes(parent):
        if isinstance(node, _Definition):
            yield scope + node.name, node
        elif isinstance(node, ast.ClassDef):
            yield from _definitions(node, f"{scope}{node.name}.")
        elif isinstance(node, ast.stmt | ast.ExceptHandler):
            yield from _definitions(node, scope)


def _function(path: str, name: str, node: _Definition, lines: list[bytes], offsets: list[int]) -> Function | None:
    """Return None if it has no body, or one that shares a line with what must stay."""
    documentation = ast.get_docstring(node, clean=False)
    body = node.body
    header_end = node.lineno
    if documentation is not None:
        body = node.body[1:]
        header_end = node.body[0].end_lineno or 0
    if not body:
        return None
    indent = lines[body[0].lineno - 1][: body[0].col_offset]
    if indent.strip():
        return None

    # The comments above and below the body go with it, since they would tell how it worked.
    start = _first_line(body[0]) - 1
    while start > header_end and _BLANK_OR_COMMENT.match(lines[start - 1]):
        start -= 1
    end = node.end_lineno or 0
    while end < len(lines) and lines[end].startswith(indent) and lines[end].lstrip().startswith(b"#"):
        end += 1

    newline = "\n"
    if lines[node.lineno - 1].endswith(b"\r\n"):
        newline = "\r\n"
    stub = f"{indent.decode()}raise NotImplementedError{newline}"
    return Function(
        path=path,
        name=name,
        lines=range(_first_line(node), end + 1),
        statements=sum(map(_count_statements, body)),
        documentation=inspect.cleandoc(documentation or ""),
        body=b"".join(lines[start:end]).decode(errors="replace"),
        removal=Splice(path, offsets[start], offsets[end], stub),
    )


def _count_statements(statement: ast.stmt) -> int:
    return sum(isinstance(node, ast.stmt) for node in ast.walk(statement))


def _first_line(node: ast.stmt) -> int:
    decorators = getattr(node, "decorator_list", ())
    return min(part.lineno for part in (node, *decorators))
