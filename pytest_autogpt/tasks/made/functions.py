"""The functions of a source file, and what it takes to remove the body of one."""

import ast
import inspect
import itertools
import re
from collections.abc import Iterator
from dataclasses import dataclass

from pytest_autogpt.core.records import Splice
from pytest_autogpt.tasks.fixes import parse_python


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
        return owners[-1] if owners and name.startswith("__") and name.endswith("__") else name


def python_functions(path: str, code: bytes) -> list[Function]:
    module, lines = parse_python(path, code), code.splitlines(keepends=True)
    offsets = [0, *itertools.accumulate(map(len, lines))]
    found = (_function(path, name, node, lines, offsets) for name, node in _definitions(module, ""))
    return list(filter(None, found))


def _definitions(parent: ast.AST | None, scope: str) -> Iterator[tuple[str, ast.FunctionDef | ast.AsyncFunctionDef]]:
    for node in ast.iter_child_nodes(parent) if parent else ():
        if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef):
            yield scope + node.name, node
        elif isinstance(node, ast.stmt | ast.ExceptHandler):
            yield from _definitions(node, f"{scope}{node.name}." if isinstance(node, ast.ClassDef) else scope)


def _function(
    path: str, name: str, node: ast.FunctionDef | ast.AsyncFunctionDef, lines: list[bytes], offsets: list[int]
) -> Function | None:
    """Return None if it has no body, or one that shares a line with what must stay."""
    documentation = ast.get_docstring(node, clean=False)
    body = node.body[documentation is not None :]
    if not body or (indent := lines[body[0].lineno - 1][: body[0].col_offset]).strip():
        return None
    start, end = _first_line(body[0]) - 1, node.end_lineno or 0
    # Comments would tell how it worked.
    header_end = (node.body[0].end_lineno or 0) if documentation is not None else node.lineno
    while start > header_end and re.match(rb"\s*(#|$)", lines[start - 1]):
        start -= 1
    while end < len(lines) and lines[end].startswith(indent) and lines[end].lstrip().startswith(b"#"):
        end += 1
    newline = "\r\n" if lines[node.lineno - 1].endswith(b"\r\n") else "\n"
    return Function(
        path=path,
        name=name,
        lines=range(_first_line(node), end + 1),
        statements=sum(isinstance(each, ast.stmt) for statement in body for each in ast.walk(statement)),
        documentation=inspect.cleandoc(documentation or ""),
        body=b"".join(lines[start:end]).decode(errors="replace"),
        removal=Splice(path, offsets[start], offsets[end], f"{indent.decode()}raise NotImplementedError{newline}"),
    )


def _first_line(node: ast.stmt) -> int:
    return min(each.lineno for each in (node, *getattr(node, "decorator_list", ())))
