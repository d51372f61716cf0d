"""Finding the files of its own repository that a piece of code opens.

The code is not run. Its statements are searched for paths that start at a known place, such as
``Path(__file__).parents[1] / "a.json"``. One that starts elsewhere, such as ``tmp_path / "a.json"``,
is not the repository's file. The same few rules serve for Python, JavaScript, Go and Rust.
"""

import posixpath
import re
from collections.abc import Iterator
from dataclasses import dataclass

_STRING_OR_WORD = (
    r"""[rbf]{0,2}(?P<quote>["'`])(?P<string>(?:\\.|[^\\\n])*?)(?P=quote)"""
    r"|(?P<word>import\.meta\.\w+|\w+|[=!<>]=+|=>|\S|\n)"
)
_PYTHON_PROSE = r"""#[^\n]*|[rbf]{0,2}(?P<triple>"{3}|'{3}).*?(?:(?P=triple)|\Z)"""
_OTHER_PROSE = r"//[^\n]*|/\*.*?(?:\*/|\Z)"
_PYTHON_TOKEN = re.compile(f"{_PYTHON_PROSE}|{_STRING_OR_WORD}", re.DOTALL)
_OTHER_TOKEN = re.compile(f"{_OTHER_PROSE}|{_STRING_OR_WORD}", re.DOTALL)
_ROOT = re.compile(
    r"_?((REPO|REPOSITORY|PROJECT|BASE)_(ROOT|DIR|PATH)|ROOT(_DIR|_PATH)?|REPO)"  # Constants.
    r"|rootpath|rootdir"  # pytest's own.
)
_DIGIT = re.compile("[0-9]")
_OWN_FILE = {"__file__", "__filename", "import.meta.filename"}
_OWN_FOLDER = {"__dirname", "import.meta.dirname", "import.meta.url", "include_str"}
_ONE_UP = {"parent", "with_name"}
_LEAVES_A_PATH_AS_IT_IS = {*"/,+().!]", "joinpath", "resolve", "absolute", "Path"}
_TAKES_A_PATH = re.compile(r"open|Open|Path|join|Join|resolve|[rR]eadFile\w*|read_to_string")
_PATH_MODULES = {"os", "io", "codecs", "path", "pathlib", "fs", "promises", "filepath", "ioutil"}
_READS = re.compile(
    r"(\w*_)?(open|read|load)s?(_\w+|lines)?|[rR]ead(File|[dD]ir)\w*|Open|require|include_str"
    r"|r?glob|iterdir|listdir|walk|copy(2|file|tree)?|run(_path)?|spec_from_file_location"
)
_WRITES = re.compile(r"(?i:write)\w*|[wax]b?\+?")
_CHANGES_FOLDER = re.compile(r"(?i:chdir)|isolated_filesystem|pytester|testdir|\bcd\s")
_SHELL_READS = re.compile(r"^[^#\n]*?(?:\b(?:cat|grep|diff|cmp|head|jq|source)\s|<)([^>|#\n]*)", re.MULTILINE)


@dataclass(frozen=True)
class _Token:
    text: str
    is_string: bool = False


def opened_paths(path: str, code: str) -> Iterator[str]:
    """Yield what the code in the file `path` opens, as paths from the repository's root.

    A path may go on past the file's name, with further arguments: ``a.json/utf8``.
    """
    working_folder = None
    if not _CHANGES_FOLDER.search(code):
        working_folder = "."
        if path.endswith(".go"):
            working_folder = posixpath.dirname(path)
    if not path.endswith(".sh"):
        yield from _PathReader(path, working_folder).opened_in(code)
    elif working_folder:
        for arguments in _SHELL_READS.findall(code):
            for word in arguments.split():
                yield posixpath.normpath(word.strip("\"')"))


class _PathReader:
    """Follows the paths in one file's statements, and the variables that hold them."""

    def __init__(self, path: str, working_folder: str | None) -> None:
        self._path = path
        self._working_folder = working_folder
        self._variables: dict[str, str | None] = {}
        """The path that each variable holds, or None if that is unknown."""
        self._strings: dict[str, _Token] = {}

    def opened_in(self, code: str) -> Iterator[str]:
        token_pattern = _OTHER_TOKEN
        if self._path.endswith(".py"):
            token_pattern = _PYTHON_TOKEN
        for statement in _statements(code, token_pattern):
            variable, tokens = _split_assignment(statement)
            tokens = [self._with_string_put_in(token) for token in tokens]
            paths = list(self._paths_in(tokens))
            if _reads(tokens):
                yield from paths
            if variable:
                self._variables[variable] = next(iter(paths), None)
                self._strings.pop(variable, None)
                if len(tokens) == 1 and tokens[0].is_string:
                    self._strings[variable] = tokens[0]

    def _with_string_put_in(self, token: _Token) -> _Token:
        if token.is_string:
            return token
        return self._strings.get(token.text, token)

    def _paths_in(self, tokens: list[_Token]) -> Iterator[str]:
        path = None
        levels_up = 0  # The calls of dirname() that wait for their argument.
        for position, token in enumerate(tokens):
            before = [earlier.text for earlier in tokens[max(0, position - 4) : position]]
            if path is not None:
                if longer := _continued(path, token, before):
                    path = longer
                    continue
                yield posixpath.normpath(path)
            if token.text == "dirname":
                levels_up += 1
            path = self._start_of_path(token, before)
            if path is not None:
                path += "/.." * levels_up
                levels_up = 0
        if path is not None:
            yield posixpath.normpath(path)

    def _start_of_path(self, token: _Token, before: list[str]) -> str | None:
        if token.is_string:
            if self._working_folder is None or not _is_call_with_a_path(before):
                return None
            return posixpath.join(self._working_folder, token.text)
        if token.text in _OWN_FILE:
            return self._path
        if token.text in _OWN_FOLDER:
            return f"{self._path}/.."
        if token.text in self._variables:
            return self._variables[token.text]
        if token.text in ("cwd", "getcwd"):
            return self._working_folder
        if _ROOT.fullmatch(token.text):
            return "."
        return None


def _statements(code: str, token_pattern: re.Pattern[str]) -> Iterator[list[_Token]]:
    """Yield the tokens of each statement. One goes on past a line's end only inside brackets."""
    statement: list[_Token] = []
    brackets: list[str] = []
    for match in token_pattern.finditer(code):
        word = match["word"]
        if match["string"] is not None:
            statement.append(_Token(match["string"], is_string=True))
        if not word:
            continue
        if word in ("(", "[", "{"):
            brackets.append(word)
        elif word in (")", "]", "}") and brackets:
            brackets.pop()
        is_in_a_block = not brackets or brackets[-1] == "{"
        if word in (";", "{", "}") or (word == "\n" and is_in_a_block):
            yield statement
            statement = []
        elif word != "\n":
            statement.append(_Token(word))
    yield statement


def _split_assignment(statement: list[_Token]) -> tuple[str, list[_Token]]:
    """Return the variable that a statement sets, if any, and the rest of the statement."""
    variable = ""
    for position, token in enumerate(statement):
        if token.is_string or token.text == "(":
            break
        if token.text == "=":
            return variable, statement[position + 1 :]
        if not variable and token.text not in ("export", "const", "let", "var", "self", "."):
            variable = token.text
    return "", statement


def _continued(path: str, token: _Token, before: list[str]) -> str | None:
    """Return what `token` makes of a path, or None if it is no part of it."""
    if token.is_string:
        return f"{path}/{token.text}"
    if token.text in _ONE_UP:
        return f"{path}/.."
    if before[-2:] == ["parents", "["] and _DIGIT.fullmatch(token.text):
        return path + "/.." * (int(token.text) + 1)
    if token.text in _LEAVES_A_PATH_AS_IT_IS or "parents" in (token.text, before[-1]):
        return path
    return None


def _is_call_with_a_path(before: list[str]) -> bool:
    """Return whether these tokens start a call such as ``open(``, but not ``archive.open(``."""
    owner, dot, function, bracket = ["", "", "", "", *before][-4:]
    if bracket != "(" or not _TAKES_A_PATH.fullmatch(function):
        return False
    return dot != "." or owner in _PATH_MODULES


def _reads(tokens: list[_Token]) -> bool:
    for token in tokens:
        is_mode_or_function = token.is_string or len(token.text) > 3
        if is_mode_or_function and _WRITES.fullmatch(token.text):
            return False
    return any(_READS.fullmatch(token.text) for token in tokens if not token.is_string)
