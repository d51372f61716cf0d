"""The `run` kind of check: a command whose new findings count against a patch."""

import contextlib
import os
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from pytest_autogpt.checks.edits import Edit, is_plain_file, lines_of
from pytest_autogpt.checks.findings import (
    BrokenCheckError,
    Finding,
    SlowFaultError,
    changed_lines,
    new_findings,
    read_lines,
)
from pytest_autogpt.checks.protection import CheckProtection
from pytest_autogpt.checks.toolbox import Installed, Toolbox
from pytest_autogpt.checks.tools import Tool, tool_of, tools_named_in
from pytest_autogpt.core.checks import Check
from pytest_autogpt.core.errors import SetupError
from pytest_autogpt.core.records import Environment
from pytest_autogpt.core.text import one_line
from pytest_autogpt.core.trees import EXECUTABLE, Tree
from pytest_autogpt.core.workspace import Workspace
from pytest_autogpt.grading.test_runs import TaskTester
from pytest_autogpt.runtime.logs import LOG_LIMIT, decisive_line, without_colour
from pytest_autogpt.runtime.manifest import read_file
from pytest_autogpt.runtime.protocol import Finished
from pytest_autogpt.runtime.snapshots import PreparedWorkspace

_FILES = re.compile(r"""(["']?)\{files\}\1""")
_CANNOT_START = (126, 127)
_NOT_ABOUT_THE_CODE = re.compile(
    r"(^|[:\]] +|E902 )(No such file or dir|[Cc]an't (open|read) file|Duplicate module named|Source file found twice)"
)


@dataclass(frozen=True, kw_only=True)
class _Report:
    """What one run of a command said."""

    passed: bool
    findings: list[Finding]
    output: str

    @property
    def is_unexplained(self) -> bool:
        """Whether it failed without naming a file. Only another run can tell that from a broken command."""
        return not self.passed and not self.findings


class CommandChecks(contextlib.AbstractContextManager["CommandChecks"]):
    """Runs commands on versions of one task's code. They share a snapshot of each version, until the end of `with`."""

    def __init__(self, tester: TaskTester, environment: Environment, commands: Sequence[str]) -> None:
        self._context, self._snapshots, self._environment = tester.context, tester.snapshots, environment
        self._protection = CheckProtection(tester.context, commands)
        self._toolbox = Toolbox(tester.snapshots.factory, tester.context.task, tester.context.shown, environment)
        self._prepared: list[PreparedWorkspace] = []

    def __exit__(self, *_: object) -> None:
        while self._prepared:
            self._prepared.pop().workspace.close()

    def findings(self, check: Check, edit: Edit, *, is_known_to_work: bool = False) -> list[Finding] | None:
        """Return the findings that `edit` brings, or None if it touches nothing that the command checks."""
        given, edit = edit.after, Edit(self._protection.restore(edit.before), self._protection.restore(edit.after))
        # A file in which settings were put back is partly our work, and may be laid out otherwise.
        touched = [path for path in edit.matching(check.paths) if edit.after.get(path) == given.get(path)]
        takes_files = bool(_FILES.search(check.run))
        old_files, files = (
            [path for path in touched if is_plain_file(tree, path)] for tree in (edit.before, edit.after)
        )
        if not (files if takes_files else touched or not check.paths):
            return None
        after = self._run(check, edit.after, files)
        if after.passed:
            return []
        before = self._run(check, edit.before, old_files) if old_files or not takes_files else None
        if after.is_unexplained and (before.passed if before else is_known_to_work):
            return [Finding("", 0, after.output[-400:] or f"`{check.run}` fails")]
        if unexplained := next((each for each in (after, before) if each and each.is_unexplained), None):
            raise BrokenCheckError(
                f"`{check.run}` fails without naming a file, so its new findings cannot be told from old ones: "
                f"{one_line(decisive_line(unexplained.output))}"
            )
        # A type checker also reports the files that it was not given, which the two runs need not share.
        found = [each for each in after.findings if not takes_files or each.path in files]
        old = [] if not before or before.passed else before.findings
        new = new_findings(found, [each for each in old if not takes_files or each.path in old_files], edit)
        # A line that names a file may be no finding, but only a script saying where it has got to.
        named = sorted({each.path for each in new})
        is_in_doubt = takes_files and old and new and named != files and not any(each.line for each in new)
        return [] if is_in_doubt and self._run(check, edit.after, named).passed else new

    def _run(self, check: Check, tree: Tree, files: list[str]) -> _Report:
        prepared, tool = self._snapshot_of(tree), tool_of(check.run)
        needed = [tool] if tool else tools_named_in(self._protection.text_of(check.run))
        installed = [self._toolbox.provide(each, prepared.workspace) for each in needed if each.package]
        command, is_exact = _with_options(check.run, tool, installed[0].version if installed else None)
        given = {path: read_file(prepared.workspace.code / path) for path in files}
        done = self._start(check, command, files, prepared, installed)
        stdout, stderr = (
            without_colour(stream.decode(errors="replace")).replace(f"{prepared.workspace.code}/", "")
            for stream in (done.stdout, done.stderr)
        )
        output = f"{stdout}\n{stderr}".strip()
        statuses = (0, *tool.finding_statuses, *tool.syntax_statuses) if tool else range(_CANNOT_START[0])
        if done.exit_code not in statuses:
            cure = " Install it, or add it to setup_cmd." if done.exit_code in _CANNOT_START else ""
            why = one_line(decisive_line(output)).rstrip(".")
            raise BrokenCheckError(f"`{check.run}` ended with status {done.exit_code}: {why}.{cure}")

        def named_in(text: str) -> list[Finding]:
            lines = read_lines(text, tree)
            return [each for each in lines if each.path in files or not self._protection.covers(each.path)]

        findings: list[Finding] = []
        if tool and is_exact:
            with contextlib.suppress(ValueError, LookupError, TypeError):
                findings = list(tool.read(stderr if tool.reports_on_stderr else stdout, tree))
            findings += named_in(stderr) if done.exit_code in tool.syntax_statuses else []
        if done.exit_code and not findings:
            findings = named_in(output) or list(_quoted_lines(output, tree, files))
        if fault := next((each for each in findings if _NOT_ABOUT_THE_CODE.search(each.message)), None):
            raise BrokenCheckError(f"`{check.run}` cannot check the files that it is given: {fault}")
        always_exits_zero = tool is not None and 0 in tool.finding_statuses
        rewritten = list(self._rewritten(prepared, {path: file for path, file in given.items() if file}))
        passed = not (done.exit_code or rewritten or (always_exits_zero and findings))
        return _Report(passed=passed, findings=[*findings, *rewritten], output=output)

    def _start(
        self, check: Check, command: str, files: list[str], prepared: PreparedWorkspace, tools: list[Installed]
    ) -> Finished:
        # The names are the shell's arguments and never its text. Some would be taken for options without the ./
        names = [f"./{path}" if path.startswith(("-", "@", "+")) else path for path in files]
        argv = ["/bin/sh", "-c", _FILES.sub('"$@"', command), "sh", *(names if _FILES.search(command) else ())]
        timeout = check.timeout or self._context.settings.test_timeout
        process = prepared.process("tests", argv, logs="check", timeout=timeout)
        programs = [*(folder for each in tools for folder in each.programs), process.cwd / "node_modules/.bin"]
        modules = [*(folder for each in tools for folder in each.modules), process.env.get("PYTHONPATH")]
        variables = {
            "PATH": os.pathsep.join([*map(str, programs), process.env["PATH"]]),
            "PYTHONPATH": os.pathsep.join(filter(None, modules)),
            "NO_COLOR": "1",
        }
        done = prepared.runtime.run(
            replace(process, env={**process.env, **variables}, split_stderr=True, ends_at_limit=True)
        )
        if max(len(done.stdout), len(done.stderr)) >= LOG_LIMIT - 100:
            raise SlowFaultError(
                f"`{check.run}` printed over {LOG_LIMIT // 10**6} MB. Make it print only its findings."
            )
        if done.timed_out:
            raise SlowFaultError(f"`{check.run}` did not finish in {timeout:g} seconds. Raise the check's `timeout`.")
        return done

    def _rewritten(self, prepared: PreparedWorkspace, given: Tree) -> Iterator[Finding]:
        """Yield what a command that mends files has changed, and undo it for the next command."""
        for path, old in given.items():
            file = prepared.workspace.code / path
            if (new := read_file(file)) and new.data != old.data:
                yield from changed_lines(path, lines_of(given, path), lines_of({path: new}, path))
                file.unlink()
                file.write_bytes(old.data)
                file.chmod(0o755 if old.mode == EXECUTABLE else 0o644)

    def _snapshot_of(self, tree: Tree) -> PreparedWorkspace:
        if found := next((each for each in self._prepared if each.tree == tree), None):
            return found
        with contextlib.ExitStack() as stack:
            workspace = stack.enter_context(Workspace.create())
            try:
                prepared = self._snapshots.prepare(workspace, tree, self._environment)
            except SetupError as error:
                raise BrokenCheckError(f"its snapshot could not be set up: {error}") from None
            self._snapshots.run_hook(prepared)
            self._prepared.append(prepared)
            stack.pop_all()
        return prepared


def _with_options(command: str, tool: Tool | None, version: tuple[int, ...] | None) -> tuple[str, bool]:
    """Return the command as it is run, and whether its output is then in the form that `tool.read` takes."""
    if not tool:
        return command, False
    rest = tool.arguments_in(command) or ""
    if re.search(tool.conflicts, rest):
        return f"{tool.words}{rest}", False
    since, older = tool.older_options
    options = (older if version and version < since else tool.options).split()
    return " ".join([tool.words, *(option for option in options if option not in rest.split())]) + rest, True


def _quoted_lines(output: str, tree: Tree, files: Sequence[str]) -> Iterator[Finding]:
    """Yield the lines of the checked files that the output repeats. grep names no file when it is given only one."""
    places = {text.strip(): (path, n) for path in files for n, text in enumerate(lines_of(tree, path), 1)}
    for line in output.splitlines():
        if (text := re.sub(r"^\d+:", "", line).strip()) and text in places:
            yield Finding(*places[text], text)
