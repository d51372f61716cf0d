"""The functions of JavaScript, TypeScript and Go files, as tree-sitter parses them."""

import re
from collections.abc import Iterator, Sequence
from functools import cache

import tree_sitter_go
import tree_sitter_typescript
from tree_sitter import Language, Node, Parser

from pytest_autogpt.core.records import Splice
from pytest_autogpt.tasks.made.functions import Function

_DECLARATIONS = {"function_declaration", "generator_function_declaration", "method_definition", "method_declaration"}
_ASSIGNMENTS = {"variable_declarator", "public_field_definition"}
_FUNCTION_VALUES = {"arrow_function", "function_expression"}
_WRAPPERS = {"export_statement", "lexical_declaration", "variable_declaration"}
_RUN_ON_LOADING = {"constructor", "init", "main"}

_RECEIVER_TYPE = re.compile(r"(\w+)(?:\[.*\])?\)")
_FIRST_INDENT = re.compile(r"\n([ \t]+)\S")
_COMMENT_MARKS = re.compile(r"^\s*(/\*+|\*/|\*|//) ?|\s*\*/$")
_MAJOR_VERSION = re.compile(r"[/.]v\d+$")


def functions_of(path: str, code: bytes) -> list[Function]:
    root = _parse(path, code)
    if root.has_error:
        return []
    return list(_functions(root, path, code, ""))


def unused_imports(path: str, code: bytes, removals: Sequence[Splice]) -> Iterator[Splice]:
    """Yield the removal of each import of a Go file that only these bodies use, since Go refuses to compile it."""
    if not path.endswith(".go"):
        return
    nodes = list(_descendants(_parse(path, code)))
    unused = _qualifiers_only_in(removals, nodes)
    for node in nodes:
        if node.type != "import_spec" or _imported_name(node) not in unused:
            continue
        statement = node
        if node.parent and node.parent.type == "import_declaration":
            statement = node.parent
        end_of_line_above = code.rfind(b"\n", 0, statement.start_byte)
        yield Splice(path, end_of_line_above, statement.end_byte, "")


def _qualifiers_only_in(removals: Sequence[Splice], nodes: Sequence[Node]) -> set[str]:
    """Return the names that stand before a dot, as in ``strings.ToUpper``, in the removed code and nowhere else."""
    inside = set()
    outside = set()
    for node in nodes:
        if node.type not in ("selector_expression", "qualified_type"):
            continue
        qualifier = node.children[0]
        if any(removal.start <= qualifier.start_byte < removal.end for removal in removals):
            inside.add(_text(qualifier))
        else:
            outside.add(_text(qualifier))
    return inside - outside


def _imported_name(spec: Node) -> str:
    """Return the name that a Go import binds: its alias, or else the package's name by convention."""
    if alias := _field_text(spec, "name"):
        return alias
    import_path = _MAJOR_VERSION.sub("", _field_text(spec, "path").strip('"'))
    return import_path.rpartition("/")[2].removeprefix("go-")


def _functions(parent: Node, path: str, code: bytes, scope: str) -> Iterator[Function]:
    for node in parent.named_children:
        name = _field_text(node, "name")
        function = _function_defined_by(node)
        if function is None:
            inner_scope = scope
            if "class" in node.type and name:
                inner_scope = f"{scope}{name}."
            yield from _functions(node, path, code, inner_scope)
            continue
        body = function.child_by_field_name("body")
        if body and "block" in body.type and name not in _RUN_ON_LOADING:
            receivers = _RECEIVER_TYPE.findall(_field_text(node, "receiver"))
            full_name = ".".join([*receivers, scope + name])
            yield _function(path, full_name, node, body, code)


def _function_defined_by(node: Node) -> Node | None:
    if node.type in _DECLARATIONS:
        return node
    if node.type in _ASSIGNMENTS:
        value = node.child_by_field_name("value")
        if value and value.type in _FUNCTION_VALUES:
            return value
    return None


def _function(path: str, name: str, node: Node, body: Node, code: bytes) -> Function:
    statements = [inner for inner in _descendants(body) if inner.type.endswith(("_statement", "_declaration"))]
    stub = _failing_body(path, _text(body), _indent_of(node, code))
    return Function(
        path=path,
        name=name,
        lines=range(node.start_point[0] + 1, node.end_point[0] + 2),
        statements=len(statements),
        documentation=_comment_above(node),
        body=_text(body),
        removal=Splice(path, body.start_byte, body.end_byte, stub),
    )


def _indent_of(node: Node, code: bytes) -> str:
    line_start = code.rfind(b"\n", 0, node.start_byte) + 1
    line = code[line_start : node.start_byte].decode(errors="replace")
    return line.removesuffix(line.lstrip())


def _failing_body(path: str, body: str, indent: str) -> str:
    """Return a block that only fails, with the indentation and the line ends of `body`."""
    inner_indent = f"{indent}\t"
    if match := _FIRST_INDENT.search(body):
        inner_indent = match[1]
    newline = "\n"
    if "\r\n" in body:
        newline = "\r\n"
    failure = 'throw new Error("Not implemented");'
    if path.endswith(".go"):
        failure = 'panic("not implemented")'
    return newline.join(["{", inner_indent + failure, indent + "}"])


def _comment_above(node: Node) -> str:
    while node.parent and node.parent.type in _WRAPPERS:
        node = node.parent
    lines: list[str] = []
    while comment := _adjacent_comment(node):
        lines = _text(comment).splitlines() + lines
        node = comment
    return "\n".join(_COMMENT_MARKS.sub("", line) for line in lines).strip()


def _adjacent_comment(node: Node) -> Node | None:
    """Return the comment that ends on the line above a node, if there is one."""
    above = node.prev_sibling
    if above and above.type == "comment" and above.end_point[0] + 1 == node.start_point[0]:
        return above
    return None


def _descendants(node: Node) -> Iterator[Node]:
    pending = list(node.named_children)
    while pending:
        descendant = pending.pop()
        yield descendant
        pending += descendant.named_children


def _field_text(node: Node, field: str) -> str:
    child = node.child_by_field_name(field)
    if child is None:
        return ""
    return _text(child)


def _text(node: Node) -> str:
    return (node.text or b"").decode(errors="replace")


def _parse(path: str, code: bytes) -> Node:
    suffix = path.rpartition(".")[2]
    return _parser(suffix).parse(code).root_node


@cache
def _parser(suffix: str) -> Parser:
    if suffix == "go":
        return Parser(Language(tree_sitter_go.language()))
    # The grammar for TSX also reads JavaScript, but not TypeScript's older form of a cast.
    if suffix in ("ts", "mts", "cts"):
        return Parser(Language(tree_sitter_typescript.language_typescript()))
    return Parser(Language(tree_sitter_typescript.language_tsx()))
