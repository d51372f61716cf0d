"""The linters, formatters and type checkers that we know.

Each has a way to be asked for exact output, and a way to read that.
"""

import json
import re
from collections.abc import Callable, Container, Iterable, Iterator
from dataclasses import dataclass
from typing import Literal

from pytest_autogpt.checks.findings import Finding, read_diff, read_lines
from pytest_autogpt.core.serialization import json_lines

Reader = Callable[[str, Container[str]], Iterable[Finding]]
"""A function of a command's output and the snapshot's paths.

It may raise ValueError, LookupError or TypeError.
"""

LAUNCHER = (
    r"(?:(?:uv|poetry|pdm) run(?: --\S+)* |uvx |python[\d.]* -m "  # Python's.
    r"|npx(?: --?\S+)* |(?:pnpm|yarn)(?: exec)? )?"  # Node's.
)
_BIOME_ERROR = re.compile(r"^::error title=(.*?),file=(.*?),line=(\d+).*?::(.*)", re.MULTILINE)
_ESLINT_ERROR = 2


@dataclass(frozen=True, kw_only=True)
class Tool:
    words: str
    """Its program, with any subcommand."""
    package: str = ""
    index: Literal["pypi", "npm", "toolchain"]
    options: str
    """What makes it report exactly, and change no file."""
    older_options: tuple[tuple[int, ...], str] = ((), "")
    """The version in which `options` came, and what stands in for them before it."""
    conflicts: str = r"$^"
    """A pattern for arguments that cannot be given beside `options`."""
    read: Reader = read_lines
    finding_statuses: tuple[int, ...] = (1,)
    """The exit statuses that come with findings. Any but these, the next and 0 is a fault."""
    syntax_statuses: tuple[int, ...] = ()
    """Those with which a formatter names, on stderr, the files that it cannot parse."""
    reports_on_stderr: bool = False
    imports_project: bool = False
    """Whether it must run on the project's Python, to find plugins and dependencies' types."""
    companions: str = r"$^"
    """A pattern for the names of the project's other dependencies that extend it."""

    @property
    def program(self) -> str:
        return self.words.split()[0]

    def arguments_in(self, command: str) -> str | None:
        """Return the rest of `command`, if that starts this tool and nothing else."""
        pattern = rf"{LAUNCHER}{re.escape(self.words)}((?: [^;&|<>`$\n]*)?)"
        if call := re.fullmatch(pattern, command.strip()):
            return call[1]
        return None


def _read_ruff(output: str, paths: Container[str]) -> Iterator[Finding]:
    for row in json.loads(output):
        rule = row["code"] or "syntax"
        yield Finding(row["filename"], row["location"]["row"], f"{rule} {row['message']}")


def _read_mypy(output: str, paths: Container[str]) -> Iterator[Finding]:
    for row in json_lines(output):
        if row["severity"] == "error":
            yield Finding(row["file"], max(0, row["line"]), f"{row['message']} [{row['code']}]")
    # Old versions write text, as any does for a syntax error.
    text_lines = [line for line in output.splitlines() if not line.startswith("{")]
    errors = [line for line in text_lines if ": error: " in line]
    yield from read_lines("\n".join(errors), paths)


def _read_pyright(output: str, paths: Container[str]) -> Iterator[Finding]:
    report = json.loads(output[output.index("{") :])
    for row in report["generalDiagnostics"]:
        if row["severity"] != "error":
            continue
        line = 0
        if "range" in row:
            line = row["range"]["start"]["line"] + 1
        summary = row["message"].partition("\n")[0]
        yield Finding(row["file"], line, f"{summary} [{row.get('rule', 'error')}]")


def _read_eslint(output: str, paths: Container[str]) -> Iterator[Finding]:
    rows = [(file["filePath"], row) for file in json.loads(output) for row in file["messages"]]
    errors = [(path, row) for path, row in rows if row["severity"] == _ESLINT_ERROR]
    # Warnings fail a run only under --max-warnings.
    for path, row in errors or rows:
        rule = row.get("ruleId") or "syntax"
        yield Finding(path, row.get("line") or 0, f"{row['message']} [{rule}]")


def _read_biome(output: str, paths: Container[str]) -> Iterator[Finding]:
    for rule, path, line, message in _BIOME_ERROR.findall(output):
        yield Finding(path, int(line), f"{message} [{rule}]")


def _read_clippy(output: str, paths: Container[str]) -> Iterator[Finding]:
    findings = []
    for row in json_lines(output):
        if row.get("reason") != "compiler-message" or not row["message"]["spans"]:
            continue
        diagnostic = row["message"]
        span = diagnostic["spans"][0]
        rule = (diagnostic["code"] or {}).get("code", "error")
        message = f"{diagnostic['message']} [{rule}]"
        findings.append(Finding(span["file_name"], span["line_start"], message))
    # Each target that includes a file reports it again.
    yield from dict.fromkeys(findings)


TOOLS = [
    Tool(
        words="ruff check",
        package="ruff",
        index="pypi",
        options="--output-format=json --no-fix --force-exclude",
        older_options=((0, 0, 291), "--format=json --no-fix --force-exclude"),
        conflicts=r"--(output-)?format|--diff|--statistics",
        read=_read_ruff,
    ),
    Tool(
        words="ruff format",
        package="ruff",
        index="pypi",
        options="--diff --force-exclude",
        syntax_statuses=(2,),
        read=read_diff,
    ),
    Tool(
        words="flake8",
        package="flake8",
        index="pypi",
        options="--format=default",
        imports_project=True,
        companions=r"flake8-.*|pep8-naming",
    ),
    Tool(
        words="black",
        package="black",
        index="pypi",
        options="--check --diff --quiet",
        syntax_statuses=(123,),
        read=read_diff,
    ),
    Tool(
        words="mypy",
        package="mypy",
        index="pypi",
        options="--output=json --no-pretty",
        older_options=((1, 11), "--no-pretty --show-error-codes"),
        read=_read_mypy,
        finding_statuses=(1, 2),
        imports_project=True,
        companions=r"types-.*|.*-stubs",
    ),
    # The package of this name on PyPI is a wrapper round npm's, with the same version numbers.
    Tool(
        words="pyright",
        package="pyright",
        index="npm",
        options="--outputjson",
        read=_read_pyright,
    ),
    Tool(
        words="eslint",
        package="eslint",
        index="npm",
        options="--format=json",
        conflicts=r" -f|--format",
        read=_read_eslint,
    ),
    Tool(
        words="prettier",
        package="prettier",
        index="npm",
        options="--list-different",
        syntax_statuses=(2,),
        conflicts=r" -[cl]\b|--check",
    ),
    *(
        Tool(
            words=f"biome {subcommand}",
            package="@biomejs/biome",
            index="npm",
            options="--reporter=github --max-diagnostics=5000 --no-errors-on-unmatched",
            older_options=((1, 8), "--max-diagnostics=5000 --no-errors-on-unmatched"),
            conflicts=r"--reporter|--max-diagnostics",
            read=_read_biome,
        )
        for subcommand in ("check", "lint", "ci")
    ),
    Tool(
        words="tsc",
        package="typescript",
        index="npm",
        options="--pretty false",
        conflicts=r" -b\b|--build|--pretty",
        finding_statuses=(1, 2),
    ),
    Tool(
        words="gofmt",
        index="toolchain",
        options="-d",
        read=read_diff,
        finding_statuses=(0, 1),
        syntax_statuses=(2,),
    ),
    # Its JSON leaves out the errors of code that does not compile.
    Tool(
        words="go vet",
        index="toolchain",
        options="",
        finding_statuses=(1, 2),
        reports_on_stderr=True,
    ),
    Tool(
        words="cargo clippy",
        index="toolchain",
        options="--message-format=json",
        conflicts=r"--message-format",
        read=_read_clippy,
        finding_statuses=(0, 101),
    ),
]


def tool_of(command: str) -> Tool | None:
    """Return the tool that `command` starts, if it starts just one that we know."""
    for tool in TOOLS:
        if tool.arguments_in(command) is not None:
            return tool
    return None


def tools_named_in(text: str) -> list[Tool]:
    """Return one entry for each installable program that a command or script calls by name."""
    by_program = {}
    for tool in TOOLS:
        if tool.package and re.search(rf"(?<![\w./-]){tool.program}(?![\w./-])", text):
            by_program[tool.program] = tool
    return list(by_program.values())
