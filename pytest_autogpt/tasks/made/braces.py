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
_NAMING = {"variable_declarator", "public_field_definition"}
_VALUES = {"arrow_function", "function_expression"}
_RUN_ON_LOADING = {"constructor", "init", "main"}


def functions_of(path: str, code: bytes) -> list[Function]:
    root = _parse(path, code)
    return [] if root.has_error else list(_functions(root, path, code, ""))


def unused_imports(path: str, code: bytes, removals: Sequence[Splice]) -> Iterator[Splice]:
    """Yield the removal of each import of a Go file that only these bodies use, since Go refuses to compile it."""
    nodes = list(_descendants(_parse(path, code))) if path.endswith(".go") else []
    users = [n.children[0] for n in nodes if n.type in ("selector_expression", "qualified_type")]
    outside = [node for node in users if not any(each.start <= node.start_byte < each.end for each in removals)]
    orphans = set(map(_text, users)) - set(map(_text, outside))
    for spec in (node for node in nodes if node.type == "import_spec"):
        package = re.sub(r'([/.]v\d+)?"$', "", _text(spec.child_by_field_name("path"))).rpartition("/")[2]
        if (_text(spec.child_by_field_name("name")) or re.sub(r'^("|go-)', "", package)) in orphans:
            whole = spec.parent if spec.parent and spec.parent.type == "import_declaration" else spec
            yield Splice(path, code.rfind(b"\n", 0, whole.start_byte), whole.end_byte, "")


def _functions(parent: Node, path: str, code: bytes, scope: str) -> Iterator[Function]:
    for node in parent.named_children:
        name, value = _text(node.child_by_field_name("name")), node.child_by_field_name("value")
        function = node if node.type in _DECLARATIONS else value if node.type in _NAMING else None
        if not (function and function.type in _DECLARATIONS | _VALUES):
            yield from _functions(node, path, code, f"{scope}{name}." if "class" in node.type and name else scope)
        elif (body := function.child_by_field_name("body")) and "block" in body.type and name not in _RUN_ON_LOADING:
            receiver = re.findall(r"(\w+)(?:\[.*\])?\)", _text(node.child_by_field_name("receiver")))
            yield _function(path, ".".join([*receiver, scope + name]), node, body, code)


def _function(path: str, name: str, node: Node, body: Node, code: bytes) -> Function:
    line = code[code.rfind(b"\n", 0, node.start_byte) + 1 : node.start_byte].decode(errors="replace")
    indent, text = line[: len(line) - len(line.lstrip())], _text(body)
    inner = found[1] if (found := re.search(r"\n([ \t]+)\S", text)) else f"{indent}\t"
    newline = "\r\n" if "\r\n" in text else "\n"
    fails = 'panic("not implemented")' if path.endswith(".go") else 'throw new Error("Not implemented");'
    return Function(
        path=path,
        name=name,
        lines=range(node.start_point[0] + 1, node.end_point[0] + 2),
        statements=sum(each.type.endswith(("_statement", "_declaration")) for each in _descendants(body)),
        documentation=_comment_above(node),
        body=text,
        removal=Splice(path, body.start_byte, body.end_byte, f"{{{newline}{inner}{fails}{newline}{indent}}}"),
    )


def _comment_above(node: Node) -> str:
    while node.parent and node.parent.type in ("export_statement", "lexical_declaration", "variable_declaration"):
        node = node.parent
    lines: list[str] = []
    while (above := node.prev_sibling) and above.type == "comment" and above.end_point[0] + 1 == node.start_point[0]:
        node, lines = above, [*_text(above).splitlines(), *lines]
    return "\n".join(re.sub(r"^\s*(/\*+|\*/|\*|//) ?|\s*\*/$", "", line) for line in lines).strip()


def _descendants(node: Node) -> Iterator[Node]:
    ahead = list(node.named_children)
    while ahead:
        yield (each := ahead.pop())
        ahead += each.named_children


def _text(node: Node | None) -> str:
    return (node.text or b"").decode(errors="replace") if node else ""


def _parse(path: str, code: bytes) -> Node:
    return _parser(path.rpartition(".")[2]).parse(code).root_node


@cache
def _parser(suffix: str) -> Parser:
    if suffix == "go":
        return Parser(Language(tree_sitter_go.language()))
    # The grammar for TSX also reads JavaScript, but not TypeScript's older form of a cast.
    is_plain = suffix in ("ts", "mts", "cts")
    return Parser(
        Language(tree_sitter_typescript.language_typescript() if is_plain else tree_sitter_typescript.language_tsx())
    )
