"""The `run` kind of check: a command whose new findings count against a patch."""

import contextlib
import os
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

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
from pytest_autogpt.core.files import write_whole
from pytest_autogpt.core.records import Environment
from pytest_autogpt.core.text import one_line
from pytest_autogpt.core.trees import EXECUTABLE, Tree
from pytest_autogpt.core.workspace import Workspace
from pytest_autogpt.grading.test_runs import TaskTester
from pytest_autogpt.runtime.logs import LOG_LIMIT, decisive_line, without_colour
from pytest_autogpt.runtime.manifest import read_file
from pytest_autogpt.runtime.protocol import Finished, Process
from pytest_autogpt.runtime.refusals import explain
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
        self._context = tester.context
        self._snapshots = tester.snapshots
        self._environment = environment
        self._protection = CheckProtection(tester.context, commands)
        self._toolbox = Toolbox(tester.snapshots.factory, tester.context.task, tester.context.shown, environment)
        self._prepared: list[PreparedWorkspace] = []
        self._refusal = ""
        """What the seal refused the last command, if that failed."""

    def __exit__(self, *_: object) -> None:
        while self._prepared:
            self._prepared.pop().workspace.close()

    def findings(self, check: Check, edit: Edit, *, is_known_to_work: bool = False) -> list[Finding] | None:
        """Return the findings that `edit` brings, or None if it touches nothing that the command checks."""
        self._refusal = ""
        try:
            return self._findings(check, edit, is_known_to_work)
        except BrokenCheckError as error:
            raise type(error)(f"{error} {self._refusal}".strip()) from None

    def _findings(self, check: Check, edit: Edit, is_known_to_work: bool) -> list[Finding] | None:
        unrestored = edit.after
        edit = Edit(self._protection.restore(edit.before), self._protection.restore(edit.after))
        # A file in which settings were put back is partly our work, and may be laid out otherwise.
        touched = [path for path in edit.matching(check.paths) if edit.after.get(path) == unrestored.get(path)]
        old_files = [path for path in touched if is_plain_file(edit.before, path)]
        files = [path for path in touched if is_plain_file(edit.after, path)]
        takes_files = bool(_FILES.search(check.run))
        if takes_files and not files:
            return None
        if check.paths and not touched:
            return None

        after = self._run(check, edit.after, files)
        if after.passed:
            return []
        before = None
        worked_before = is_known_to_work
        if old_files or not takes_files:
            before = self._run(check, edit.before, old_files)
            worked_before = before.passed
        if after.is_unexplained and worked_before:
            return [Finding("", 0, after.output[-400:] or f"`{check.run}` fails")]
        _require_explained(check, after)
        old = []
        if before and not before.passed:
            _require_explained(check, before)
            old = before.findings
        if not takes_files:
            return new_findings(after.findings, old, edit)

        # A type checker also reports the files that it was not given, which the two runs need not share.
        new = new_findings(_in_files(after.findings, files), _in_files(old, old_files), edit)
        # A line that names a file may be no finding, but only a script saying where it has got to.
        named_files = sorted({finding.path for finding in new})
        has_line_numbers = any(finding.line for finding in new)
        is_in_doubt = old and new and named_files != files and not has_line_numbers
        if is_in_doubt and self._run(check, edit.after, named_files).passed:
            return []
        return new

    def _run(self, check: Check, tree: Tree, files: list[str]) -> _Report:
        prepared = self._snapshot_of(tree)
        tool = tool_of(check.run)
        installed = self._provide_tools(check, tool, prepared.workspace)
        version = None
        if installed:
            version = installed[0].version
        command, is_exact = _with_options(check.run, tool, version)
        given = _read_files(prepared.workspace, files)

        done = self._start(check, command, files, prepared, installed)
        stdout = _plain_text(done.stdout, prepared.workspace)
        stderr = _plain_text(done.stderr, prepared.workspace)
        output = f"{stdout}\n{stderr}".strip()
        _require_known_status(check, tool, done, output)

        findings: list[Finding] = []
        if tool and is_exact:
            findings = _read_exactly(tool, stdout, stderr, tree)
            if done.exit_code in tool.syntax_statuses:
                findings += self._findings_named_in(stderr, tree, files)
        if done.exit_code and not findings:
            findings = self._findings_named_in(output, tree, files) or list(_quoted_lines(output, tree, files))
        for finding in findings:
            if _NOT_ABOUT_THE_CODE.search(finding.message):
                raise BrokenCheckError(f"`{check.run}` cannot check the files that it is given: {finding}")

        always_exits_zero = tool is not None and 0 in tool.finding_statuses
        rewritten = list(self._rewritten(prepared, given))
        failed = done.exit_code or rewritten or (always_exits_zero and findings)
        return _Report(passed=not failed, findings=[*findings, *rewritten], output=output)

    def _provide_tools(self, check: Check, tool: Tool | None, workspace: Workspace) -> list[Installed]:
        """Install the tool that the command is, or else those that it and its scripts name."""
        if tool:
            tools = [tool]
        else:
            tools = list(tools_named_in(self._protection.text_of(check.run)))
        return [self._toolbox.provide(needed, workspace) for needed in tools if needed.package]

    def _findings_named_in(self, text: str, tree: Tree, files: list[str]) -> list[Finding]:
        findings = []
        for finding in read_lines(text, tree):
            if finding.path in files or not self._protection.covers(finding.path):
                findings.append(finding)
        return findings

    def _start(
        self, check: Check, command: str, files: list[str], prepared: PreparedWorkspace, tools: list[Installed]
    ) -> Finished:
        # The names are the shell's arguments and never its text.
        argv = ["/bin/sh", "-c", _FILES.sub('"$@"', command), "sh"]
        if _FILES.search(command):
            argv.extend(map(_as_argument, files))
        timeout = check.timeout or self._context.settings.test_timeout
        process = prepared.process("tests", argv, logs="check", timeout=timeout)
        access = replace(process.access, downloads=self._context.runner.downloads)
        process = replace(
            process,
            env=_variables_with(tools, process),
            split_stderr=True,
            ends_at_limit=True,
            access=access.plus(readable=[path for tool in tools for path in tool.readable]),
        )
        done = prepared.runtime.run(process)
        if max(len(done.stdout), len(done.stderr)) >= LOG_LIMIT - 100:
            raise SlowFaultError(
                f"`{check.run}` printed over {LOG_LIMIT // 10**6} MB. Make it print only its findings."
            )
        if done.timed_out:
            raise SlowFaultError(f"`{check.run}` did not finish in {timeout:g} seconds. Raise the check's `timeout`.")
        secrets = prepared.runtime.secrets
        done = replace(done, stdout=secrets.mask(done.stdout), stderr=secrets.mask(done.stderr))
        self._refusal = ""
        if done.exit_code:
            self._refusal = explain(prepared.runtime.refusals(process, done, f"{command}\n{done.output}"))
        return done

    def _rewritten(self, prepared: PreparedWorkspace, given: Tree) -> Iterator[Finding]:
        """Yield what a command that fixes files has changed, and undo it for the next command."""
        for path, old in given.items():
            file = _place_of(path, prepared.workspace)
            new = read_file(file)
            if new and new.data == old.data:
                continue
            if new:
                yield from changed_lines(path, lines_of(given, path), lines_of({path: new}, path))
            file.unlink(missing_ok=True)
            write_whole(file, old.data)
            if old.mode == EXECUTABLE:
                file.chmod(0o755)

    def _snapshot_of(self, tree: Tree) -> PreparedWorkspace:
        for prepared in self._prepared:
            if prepared.tree == tree:
                return prepared
        is_trusted = self._context.is_the_projects(tree)
        with contextlib.ExitStack() as stack:
            workspace = stack.enter_context(Workspace.create())
            try:
                prepared = self._snapshots.prepare(
                    workspace,
                    tree,
                    self._environment,
                    is_trusted=is_trusted,
                    user="checks",
                    services_of=self,
                    care="repeat",
                )
            except SetupError as error:
                raise BrokenCheckError(f"its snapshot could not be set up: {error} {error.refusal}".strip()) from None
            self._snapshots.run_hook(prepared)
            self._prepared.append(prepared)
            stack.pop_all()
        return prepared


def _require_explained(check: Check, report: _Report) -> None:
    if report.is_unexplained:
        raise BrokenCheckError(
            f"`{check.run}` fails without naming a file, so its new findings cannot be told from old ones: "
            f"{one_line(decisive_line(report.output))}"
        )


def _require_known_status(check: Check, tool: Tool | None, done: Finished, output: str) -> None:
    """See that the command ended with a status that means either findings or none."""
    if tool:
        is_known = done.exit_code in (0, *tool.finding_statuses, *tool.syntax_statuses)
    else:
        is_known = done.exit_code in range(min(_CANNOT_START))
    if is_known:
        return
    why = one_line(decisive_line(output)).rstrip(".")
    message = f"`{check.run}` ended with status {done.exit_code}: {why}."
    if done.exit_code in _CANNOT_START:
        message += " Install it, or add it to setup_cmd."
    raise BrokenCheckError(message)


def _in_files(findings: Iterable[Finding], files: Sequence[str]) -> list[Finding]:
    return [finding for finding in findings if finding.path in files]


def _read_files(workspace: Workspace, paths: Iterable[str]) -> Tree:
    files: Tree = {}
    for path in paths:
        if file := read_file(_place_of(path, workspace)):
            files[path] = file
    return files


def _place_of(path: str, workspace: Workspace) -> Path:
    file = workspace.code / path
    if file.parent.resolve() != file.parent:
        raise BrokenCheckError(f"a command has put a link in the place of a folder above {path}")
    return file


def _plain_text(stream: bytes, workspace: Workspace) -> str:
    """Return a command's output without colour, and with its paths relative to the snapshot."""
    text = without_colour(stream.decode(errors="replace"))
    return text.replace(f"{workspace.code}/", "")


def _read_exactly(tool: Tool, stdout: str, stderr: str, tree: Tree) -> list[Finding]:
    """Return the findings in a tool's own format, or none if its output is not in that format."""
    report = stdout
    if tool.reports_on_stderr:
        report = stderr
    try:
        return list(tool.read(report, tree))
    except (ValueError, LookupError, TypeError):
        return []


def _as_argument(path: str) -> str:
    # Some names would be taken for options without the ./
    if path.startswith(("-", "@", "+")):
        return f"./{path}"
    return path


def _variables_with(tools: list[Installed], process: Process) -> dict[str, str]:
    """Return the variables of `process`, with `tools` first on its paths."""
    programs: list[str] = []
    modules: list[str] = []
    for tool in tools:
        programs.extend(map(str, tool.programs))
        modules.extend(tool.modules)
    programs.append(str(process.cwd / "node_modules/.bin"))
    programs.append(process.env["PATH"])
    modules.append(process.env.get("PYTHONPATH", ""))
    return {
        **process.env,
        "PATH": os.pathsep.join(programs),
        "PYTHONPATH": os.pathsep.join(filter(None, modules)),
        "NO_COLOR": "1",
    }


def _with_options(command: str, tool: Tool | None, version: tuple[int, ...] | None) -> tuple[str, bool]:
    """Return the command as it is run, and whether its output is then in the form that `tool.read` takes."""
    if not tool:
        return command, False
    rest = tool.arguments_in(command) or ""
    if re.search(tool.conflicts, rest):
        return f"{tool.words}{rest}", False
    options = tool.options
    since, older_options = tool.older_options
    if version and version < since:
        options = older_options
    missing = [option for option in options.split() if option not in rest.split()]
    return " ".join([tool.words, *missing]) + rest, True


def _quoted_lines(output: str, tree: Tree, files: Sequence[str]) -> Iterator[Finding]:
    """Yield the lines of the checked files that the output repeats. grep names no file when it is given only one."""
    places = {}
    for path in files:
        for number, text in enumerate(lines_of(tree, path), 1):
            places[text.strip()] = (path, number)
    for line in output.splitlines():
        text = re.sub(r"^\d+:", "", line).strip()
        if text and text in places:
            path, number = places[text]
            yield Finding(path, number, text)
