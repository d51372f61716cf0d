"""Reading shell text: which commands it runs, as against the words that it only mentions."""

import shlex
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cache, lru_cache
from typing import TYPE_CHECKING

from pytest_autogpt.core.launchers import launched, program_of

if TYPE_CHECKING:
    from tree_sitter import Language, Node

_SHELLS = ("sh", "bash", "zsh", "dash")
_DEEPEST_SHELL = 5


@dataclass(frozen=True)
class Call:
    """One run of a program."""

    words: tuple[str, ...]
    """As they are written, less their quotes."""
    text: str
    """Its source, and that of the pipeline or list which follows it."""

    @property
    def forms(self) -> list[Sequence[str]]:
        """Its words, and then those that each launcher starts: ``uv run pytest``, and ``pytest``."""
        forms: list[Sequence[str]] = [self.words]
        while started := launched(forms[-1]):
            forms.append(started)
        return forms

    @property
    def program(self) -> str:
        """The program behind any launchers."""
        return program_of(self.forms[-1])

    @property
    def arguments(self) -> Sequence[str]:
        return self.forms[-1][1:]


@lru_cache(maxsize=1024)
def calls_in(text: str, depth: int = 0) -> tuple[Call, ...]:
    """Return every command of `text` in order: also those in pipes, loops, substitutions and ``sh -c``."""
    source = text.encode(errors="replace")
    calls = []
    for node in _commands_under(_parse(source)):
        parts = [node.child_by_field_name("name"), *node.children_by_field_name("argument")]
        words = tuple(_unquoted(_text_of(part)) for part in parts if part)
        if not words or not words[0]:
            continue
        end = _statement_of(node).end_byte
        start = next(part.start_byte for part in parts if part)
        call = Call(words, source[start:end].decode(errors="replace"))
        calls.append(call)
        if depth < _DEEPEST_SHELL:
            calls += calls_in(_script_of(call), depth + 1)
    return tuple(calls)


def statements_in(text: str) -> list[str]:
    """Return the source of each statement at the top of `text`. Text that is not valid shell has none."""
    root = _parse(text.encode(errors="replace"))
    if root.has_error:
        return []
    return [_text_of(node) for node in root.named_children if node.type != "comment"]


def joined_by_and(statement: str) -> list[str]:
    """Return the commands of ``a && b && c``, or else the whole statement."""
    nodes = list(_parse(statement.encode(errors="replace")).named_children)
    if len(nodes) != 1:
        return [statement]
    commands = []
    while nodes:
        node = nodes.pop()
        if node.type == "list" and any(child.type == "&&" for child in node.children):
            nodes += reversed(node.named_children)
        elif node.type != "comment":
            commands.append(_text_of(node))
    return commands


def _parse(source: bytes) -> "Node":
    from tree_sitter import Parser

    return Parser(_bash()).parse(source).root_node


@cache
def _bash() -> "Language":
    import tree_sitter_bash
    from tree_sitter import Language

    return Language(tree_sitter_bash.language())


def _commands_under(root: "Node") -> Iterator["Node"]:
    waiting = [root]
    while waiting:
        node = waiting.pop()
        if node.type == "command":
            yield node
        waiting.extend(reversed(node.named_children))


def _statement_of(node: "Node") -> "Node":
    while node.parent and node.parent.type in ("pipeline", "list", "redirected_statement", "negated_command"):
        node = node.parent
    return node


def _text_of(node: "Node") -> str:
    return (node.text or b"").decode(errors="replace")


def _unquoted(word: str) -> str:
    try:
        return " ".join(shlex.split(word))
    except ValueError:
        return word


def _script_of(call: Call) -> str:
    """Return the text that ``sh -c`` or ``eval`` runs."""
    if call.program == "eval":
        return " ".join(call.arguments)
    if call.program in _SHELLS:
        for option, script in zip(call.arguments, call.arguments[1:], strict=False):
            if option.startswith("-") and not option.startswith("--") and option.endswith("c"):
                return script
    return ""
