"""What a program or a bundle that was built from the project is known by, though it has none of its files."""

import contextlib
import errno
import json
import os
import posixpath
import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from http import HTTPStatus

import tomli

from pytest_autogpt.core.git import Git
from pytest_autogpt.core.trees import Tree, dig, folders_of
from pytest_autogpt.runtime.container.inventory import is_source, is_vendored
from pytest_autogpt.runtime.copies import is_the_projects

LONGEST_MESSAGE = 200

_LONGEST_LINE = 1000
_FEWEST_OF_THE_WHOLE = 3
_FEWEST_OF_A_FOLDER = 10
_TEST_FILE = re.compile(r"(^|/)test_[^/]*$|[._-](test|spec)\.\w+$|(^|/)(__tests__|docs?|bench\w*)/")
_COMMENT_LINE = re.compile(r"\s*(//|/?\*|#(?!\s*define))")
_STRING = re.compile(r"""(["'`])((?:\\.|(?!\1)[^\\\n])*)\1""")
_PLACEHOLDER = re.compile(r"\\(?:[ux][0-9A-Fa-f]+|.)|%[-+#\d.*]*l*z?[a-zA-Z]|\{[^}]*\}")
_MESSAGE = re.compile(r"[A-Za-z][a-z]{,24}(?:[,.:]? [A-Za-z][a-z]{,24}){2,12}")
_STANDARD_MESSAGES = "\n".join([*(status.phrase for status in HTTPStatus), *map(os.strerror, errno.errorcode)]).lower()
"""Any program may have these."""
_SHORTEST_MESSAGE = 16
_C_FILE = (".c", ".cc", ".cpp", ".cxx")
_EXPORTED_FUNCTION = re.compile(r"^(?!static\b)(?:\w[^;=\n]*?[ *:])?([A-Za-z]\w{9,})\s*\([^;\n]*$", re.MULTILINE)
_GO_MODULE = re.compile(r'^module\s+"?([^\s"]+)', re.MULTILINE)
_BUILD_FILE = re.compile(r"(GNU)?[Mm]akefile(\.\w+)?|.*\.mk|CMakeLists\.txt|meson\.build|.*(Docker|Container)file.*")
_OUTPUTS = (
    r"(?:\bcc|gcc|[cg]\+\+|clang|\(CC\)|\(CXX\)|go build|rustc|ghc) (?:.* )?-o[ =](?:\S*/)?([\w.+-]+)",
    r"--outfile[ =](?:\S*/)?([\w.+-]+)",
    r"^(?:TARGET|BIN(?:ARY)?(?:_NAME)?|PROG(?:RAM)?|NAME|EXE|\w+_PROGRAMS)\s*[:?]?=\s*(?:\S*/)?([\w.+-]+)\s*$",
    r"^([\w.+-]+)(?<!\.o):.*\.(?:c|cc|cpp|o)\b",
    r"\b(?:add_executable|add_library|executable|library|project)\(\s*'?([\w.+-]++)(?!::|.*\b(?:IMPORTED|ALIAS)\b)",
)
"""How build files name the programs that they make."""
_CARGO_PROGRAM = re.compile(r"(?:.*/)?src/bin/([^/.]+)(\.rs|/main\.rs)")
_TOO_COMMON = {"", "all", "check", "cli", "fmt", "format", "index", "install", "lint", "test"}


@dataclass(frozen=True, kw_only=True)
class Part:
    """The messages in some of the project's code, or other texts that compilers and minifiers leave as they are."""

    messages: frozenset[str]
    fewest: int

    def is_among(self, messages: set[str]) -> bool:
        """Half is enough, since a build drops the code that it does not use."""
        count = len(self.messages & messages)
        return count >= self.fewest and 2 * count >= len(self.messages)


@dataclass(frozen=True, kw_only=True)
class Marks:
    parts: list[Part]
    program_names: set[str]
    """As `plain_name` spells them."""

    @property
    def messages(self) -> list[str]:
        return sorted({message for part in self.parts for message in part.messages})


def plain_name(name: str) -> str:
    """Spell a program's or a library's name without what a build adds to it."""
    return name.partition(".")[0].lower().replace("_", "-").removeprefix("lib")


def read_marks(git: Git) -> Marks:
    entries = {path: entry for path, entry in git.entries("HEAD").items() if _is_wanted(path)}
    tree = git.files(entries)
    names = {plain_name(name.rpartition("/")[2]) for name in _program_names(tree)}
    return Marks(
        parts=[*_parts(tree), _exported_functions(tree), *_go_modules(tree)],
        program_names={name for name in names - _TOO_COMMON if name[0].isalpha()},
    )


def _is_wanted(path: str) -> bool:
    if is_vendored(path) or not is_the_projects(path) or _TEST_FILE.search(path):
        return False
    name = posixpath.basename(path)
    is_manifest = name in ("go.mod", "Cargo.toml", "package.json", "pyproject.toml")
    return is_source(path) or is_manifest or bool(_BUILD_FILE.fullmatch(name))


def _parts(tree: Tree) -> Iterator[Part]:
    """Yield the code of each folder in each language, since a program may be built from one alone."""
    by_folder: dict[tuple[str, str], set[str]] = defaultdict(set)
    for path in filter(is_source, tree):
        language = posixpath.splitext(path)[1]
        messages = set(_messages_in(tree[path].text))
        for folder in ("", *folders_of(path)):
            by_folder[folder, language] |= messages
    whole = max(by_folder.values(), key=len, default=set())
    yield Part(messages=frozenset(whole), fewest=_FEWEST_OF_THE_WHOLE)
    for messages in by_folder.values():
        if len(messages) >= _FEWEST_OF_A_FOLDER:
            yield Part(messages=frozenset(messages), fewest=_FEWEST_OF_A_FOLDER)


def _messages_in(source: str) -> Iterator[str]:
    """Yield the runs of plain words in a file's strings. Rust keeps a file's tests at its end."""
    for string in _STRING.finditer(_code_of(source.partition("#[cfg(test)]")[0])):
        for message in _MESSAGE.findall(_PLACEHOLDER.sub("\n", string[2])):
            if _SHORTEST_MESSAGE <= len(message) <= LONGEST_MESSAGE and message.lower() not in _STANDARD_MESSAGES:
                yield message


def _code_of(source: str) -> str:
    """Leave out comments, and the long lines of data or of generated code."""
    lines = [line for line in source.splitlines() if len(line) < _LONGEST_LINE and not _COMMENT_LINE.match(line)]
    return "\n".join(lines)


def _exported_functions(tree: Tree) -> Part:
    """A library in C may have no message. It keeps these names even when it is stripped."""
    names = set()
    for path, file in tree.items():
        if path.endswith(_C_FILE):
            names.update(_EXPORTED_FUNCTION.findall(_code_of(file.text)))
    return Part(messages=frozenset(name for name in names if len(name) <= LONGEST_MESSAGE), fewest=_FEWEST_OF_THE_WHOLE)


def _go_modules(tree: Tree) -> Iterator[Part]:
    """Go lists a program's modules in it, between tabs."""
    for path, file in tree.items():
        if posixpath.basename(path) == "go.mod":
            for module in _GO_MODULE.findall(file.text):
                yield Part(messages=frozenset([f"\t{module}\t"]), fewest=1)


def _program_names(tree: Tree) -> Iterator[str]:
    for path, file in tree.items():
        name = posixpath.basename(path)
        if program := _CARGO_PROGRAM.fullmatch(path):
            yield program[1]
        elif _BUILD_FILE.fullmatch(name):
            yield from _outputs_in(file.text)
        elif name == "package.json":
            yield from _outputs_in(file.text)
            yield from _npm_programs(file.text, is_top=path == name)
        elif name.endswith(".toml"):
            yield from _cargo_and_python_programs(file.text)


def _outputs_in(build_file: str) -> Iterator[str]:
    for pattern in _OUTPUTS:
        yield from re.findall(pattern, build_file, re.MULTILINE)


def _npm_programs(text: str, *, is_top: bool) -> Iterator[str]:
    """A workspace's own name is often a common word, such as config."""
    with contextlib.suppress(ValueError, RecursionError):
        package = json.loads(text)
        if is_top:
            yield str(dig(package, "name") or "")
        programs = dig(package, "bin")
        if isinstance(programs, dict):
            yield from programs


def _cargo_and_python_programs(text: str) -> Iterator[str]:
    with contextlib.suppress(tomli.TOMLDecodeError, TypeError, RecursionError):
        manifest = tomli.loads(text)
        tables = [manifest.get("package"), manifest.get("lib"), manifest.get("project"), *manifest.get("bin", ())]
        for table in tables:
            yield str(dig(table, "name") or "")
