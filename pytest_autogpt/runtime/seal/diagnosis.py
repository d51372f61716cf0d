"""Finding the files and variables that a failed command missed because of the seal. No verdict depends on this."""

import os
import re
from collections.abc import Iterable, Iterator
from pathlib import Path

from pytest_autogpt.runtime.protocol import Finished, Process
from pytest_autogpt.runtime.refusals import Refusal
from pytest_autogpt.runtime.seal.landlock import NO_NEW_FILES, Landlock
from pytest_autogpt.runtime.seal.policy import FileRules
from pytest_autogpt.runtime.seal.variables import OF_THE_USERS_PLACE, matches
from pytest_autogpt.runtime.toolchains import is_narrow

_ABOUT_A_FILE = re.compile(
    r"no such file|not found|cannot (find|open|access|create|touch)|can't open|permission denied|read-only"
    r"|not permitted|does not exist|nonexistent|ENOENT|EACCES|EROFS",
    re.IGNORECASE,
)
_PATH = re.compile(r"""(?<=['"`])/[^'"`\n]+(?=['"`])|(?<![\w.:/-])/[^\s'"`:;,()\[\]<>]+""")
_READS_A_VARIABLE = re.compile(
    r"""(?:(?:environ|env|ENV)(?:\.get\(|\[|\.)|(?:[gG]et[eE]nv|LookupEnv|env::var)\(|\$\{?)["']?(\w+)"""
)
_ABOUT_A_VARIABLE = re.compile(
    r"KeyError|not set|unset|unbound|undefined|required|missing|needs|environment", re.IGNORECASE
)
_TEMPORARY = (Path("/tmp"), Path("/var/tmp"))
_NO_TEMPORARY = (
    "The seal refused a file in {}, which only bubblewrap can give a command for itself. "
    "Install bubblewrap, or have the tests use TMPDIR."
)
_LONGEST_LINE = 2000


def missed_variables(withheld: Iterable[str], text: str) -> Iterator[Refusal]:
    """Yield the variables that code reads, or that an error is about. A mere word is no sign."""
    names = set(_READS_A_VARIABLE.findall(text))
    for line in text.splitlines():
        if _ABOUT_A_VARIABLE.search(line[:_LONGEST_LINE]):
            names.update(re.findall(r"\w+", line[:_LONGEST_LINE]))
    for name in sorted(names.intersection(withheld)):
        if not matches(name, OF_THE_USERS_PLACE):
            yield Refusal("pass_env", name)


def missed_by_command_agent(process: Process, finished: Finished, repository: Path, text: str) -> Iterator[Refusal]:
    scripts = [path for path in process.access.readable if path.is_relative_to(repository) and path.is_file()]
    if scripts and (_ABOUT_A_FILE.search(text) or "No module named" in text):
        yield Refusal(
            None,
            f"The seal hides the repository, but for {scripts[0].relative_to(repository)}. "
            "If the agent needs other files of it, name them in `sandbox_readable` under [bench].",
        )
    if finished.seal == Landlock.name and "permission denied" in text.lower():
        yield Refusal(None, f"{NO_NEW_FILES} Make the agent's folder first, or install bubblewrap.")


def missed_files(files: FileRules, new_home: Path, never: Iterable[Path], text: str) -> Iterator[Refusal]:
    """Yield the user's paths that an error names. Those under `never` hold answers, and are not suggested."""
    never = list(never)
    for line in dict.fromkeys(line[:_LONGEST_LINE] for line in text.splitlines()):
        if not _ABOUT_A_FILE.search(line):
            continue
        for path in map(Path, _PATH.findall(line.replace("\0", ""))):
            if path.is_relative_to(new_home):
                path = Path.home() / path.relative_to(new_home)
                if not os.path.exists(path):
                    continue
            real = Path(os.path.realpath(path))
            if path.parent in _TEMPORARY and re.search("permission denied|not permitted|EACCES", line, re.IGNORECASE):
                yield Refusal(None, _NO_TEMPORARY.format(path.parent))
            elif not any(map(real.is_relative_to, never)):
                yield from _refusal_of(path, real, files, is_write="read-only" in line.lower() or "EROFS" in line)


def _refusal_of(path: Path, real: Path, files: FileRules, *, is_write: bool) -> Iterator[Refusal]:
    kind = files.kind_at(real)
    if os.path.exists(real):
        if kind == "hidden" and is_narrow(real):
            yield Refusal("sandbox_readable", _as_written(path))
        elif kind == "readable" and is_write:
            yield Refusal("sandbox_writable", _as_written(path))
    elif (
        os.path.isdir(real.parent)
        and is_narrow(real.parent)
        and (kind == "hidden" or (kind == "readable" and is_write))
    ):
        yield Refusal("sandbox_writable", _as_written(path.parent))


def _as_written(path: Path) -> str:
    if path.is_relative_to(Path.home()):
        return f"~/{path.relative_to(Path.home())}"
    return str(path)
