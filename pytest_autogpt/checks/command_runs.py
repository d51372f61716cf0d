"""Running a check's command on one version of a task's code, and reading what it objects to."""

import contextlib
import os
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from pytest_autogpt.checks.edits import is_plain_file, lines_of
from pytest_autogpt.checks.findings import BrokenCheckError, Finding, SlowFaultError, changed_lines
from pytest_autogpt.checks.output import Places, read_findings
from pytest_autogpt.checks.protection import CheckProtection
from pytest_autogpt.checks.targets import Targets
from pytest_autogpt.checks.toolbox import Equipped, equip
from pytest_autogpt.core.checkout import Uncommitted
from pytest_autogpt.core.checks import Check
from pytest_autogpt.core.errors import SetupError
from pytest_autogpt.core.files import write_whole
from pytest_autogpt.core.records import Environment
from pytest_autogpt.core.shell import Call, calls_in
from pytest_autogpt.core.text import one_line
from pytest_autogpt.core.trees import EXECUTABLE, Tree
from pytest_autogpt.core.workspace import Workspace
from pytest_autogpt.grading.test_runs import TaskTester
from pytest_autogpt.runtime.logs import LOG_LIMIT, decisive_line, without_colour
from pytest_autogpt.runtime.manifest import read_file
from pytest_autogpt.runtime.protocol import Finished
from pytest_autogpt.runtime.refusals import explain
from pytest_autogpt.runtime.snapshots import PreparedWorkspace

FILES = re.compile(r"""(["']?)\{files\}\1""")

_CANNOT_START = (126, 127)
_NOT_ABOUT_THE_CODE = re.compile(
    r"(^|[:\]] +|E902 )(No such file or dir|[Cc]an't (open|read) file|Duplicate module named|Source file found twice)"
)
_SKIPPED_HOOKS = re.compile(r"(.*\(no files to check\)Skipped\n?)+")
_HOOKS_TITLE = re.compile(r"(?m)^(.*\.(Passed|Failed)|- hook id: .*)$")
_NOT_INSTALLED = re.compile(
    r"(?m)^((\S*sh: [\w ]+: )?[\w.-]+: command not found|\S*sh: \d+: \S+ not found|Executable `.*` not found)$"
)
_RUNNERS_LINE = re.compile(r"(?m)^(make(\[\d+\])?: \*\*\* \[|error: Recipe `|npm (ERR!|error) |\W*ELIFECYCLE).*\n?")
_MORE_EXACT = (
    (r"\bruff format(?=.* --check)(?!.* --(diff|output-format))", r"\g<0> --diff"),
    (r"\bblack(?=.* --check)(?!.* --diff)", r"\g<0> --diff"),
    (r"\bgofmt(?=.* -l\b)(?!.* -[dw]\b)", r"\g<0> -d"),
    (r"\bruff (check|format)(?=.*\{files\})(?!.*force-exclude)", r"\g<0> --force-exclude"),
    (r"\bbiome (check|lint|ci)(?=.*\{files\})(?!.*unmatched)", r"\g<0> --no-errors-on-unmatched"),
)
"""Options for a command that is one tool. A formatter says which lines it would change, and a tool that is handed files
still keeps to its own excludes."""


@dataclass(frozen=True, kw_only=True)
class Report:
    """What one run of a command said."""

    exit_code: int
    findings: list[Finding]
    output: str
    rewrites: list[Finding]
    """The lines that it changed."""

    @property
    def had_no_files(self) -> bool:
        return not self.exit_code and bool(_SKIPPED_HOOKS.fullmatch(self.output))


@dataclass(frozen=True)
class _Snapshot:
    uncommitted: Uncommitted
    equipped: Equipped


class CommandRunner(contextlib.AbstractContextManager["CommandRunner"]):
    """The commands share a snapshot of each version of the code, until the end of `with`."""

    def __init__(
        self, tester: TaskTester, environment: Environment, commands: Sequence[str], protection: CheckProtection
    ) -> None:
        self._context = tester.context
        self._task_snapshots = tester.snapshots
        self._environment = environment
        self._commands = commands
        self._protection = protection
        self._targets = Targets(tester.context.shown)
        self._snapshots: list[_Snapshot] = []
        self.refusal = ""
        """What the seal refused the last command, if that failed."""

    def __exit__(self, *_: object) -> None:
        while self._snapshots:
            self._snapshots.pop().equipped.prepared.workspace.close()

    def run(self, check: Check, base: Tree, tree: Tree, files: Sequence[str]) -> Report:
        """Run a command on `tree`, which it sees as an uncommitted change to `base`."""
        calls = self._targets.calls_behind(check.run)
        equipped = self._snapshot_of(tree, Uncommitted(base, is_staged=not any(map(_reads_only_unstaged, calls))))
        if problem := equipped.problems.get(check.run):
            raise BrokenCheckError(problem)
        prepared = equipped.prepared
        stamps = _stamps_of(prepared)
        try:
            done = self._start(check, files, prepared)
        finally:
            rewrites = list(_undo_rewrites(prepared, stamps))
        stdout = _plain_text(done.stdout, prepared.workspace)
        output = f"{stdout}\n{_plain_text(done.stderr, prepared.workspace)}".strip()
        _require_known_status(check, done, output)

        rewritten = {finding.path for finding in rewrites}
        places = Places(tree, self._targets.folders_of(check.run))
        findings = []
        for finding in read_findings(_without_echoes(output, calls), places, files):
            if done.exit_code and _NOT_ABOUT_THE_CODE.search(finding.message):
                raise BrokenCheckError(f"`{check.run}` cannot check the files that it is given: {finding}")
            is_the_checks_own = finding.path not in files and self._protection.covers(finding.path)
            only_says_it_rewrote = finding.path in rewritten and not finding.line
            if not is_the_checks_own and not only_says_it_rewrote:
                findings.append(finding)
        exit_code = done.exit_code
        if [call.program for call in calls] == ["gofmt"] and stdout.strip():
            # It has no status for that.
            exit_code = 1
        return Report(exit_code=exit_code, findings=findings, output=output, rewrites=rewrites)

    def _start(self, check: Check, files: Sequence[str], prepared: PreparedWorkspace) -> Finished:
        command = _with_exact_output(check.run)
        # The names are the shell's arguments and never its text.
        argv = ["/bin/sh", "-c", FILES.sub('"$@"', command), "sh"]
        if FILES.search(command):
            argv.extend(map(_as_argument, files))
        timeout = check.timeout or self._context.settings.test_timeout
        process = prepared.process("tests", argv, logs="check", timeout=timeout)
        first, _, others = process.env["PATH"].partition(os.pathsep)
        path = os.pathsep.join([first, str(process.cwd / "node_modules/.bin"), others])
        process = replace(
            process,
            env={**process.env, "PATH": path, "NO_COLOR": "1"},
            split_stderr=True,
            ends_at_limit=True,
            access=replace(process.access, downloads=self._context.runner.downloads),
        )
        self.refusal = ""
        done = prepared.runtime.run(process)
        if max(len(done.stdout), len(done.stderr)) >= LOG_LIMIT - 100:
            raise SlowFaultError(
                f"`{check.run}` printed over {LOG_LIMIT // 10**6} MB. Make it print only its findings."
            )
        if done.timed_out:
            raise SlowFaultError(f"`{check.run}` did not finish in {timeout:g} seconds. Raise the check's `timeout`.")
        secrets = prepared.runtime.secrets
        done = replace(done, stdout=secrets.mask(done.stdout), stderr=secrets.mask(done.stderr))
        if done.exit_code:
            self.refusal = explain(prepared.runtime.refusals(process, done, f"{command}\n{done.output}"))
        return done

    def _snapshot_of(self, tree: Tree, uncommitted: Uncommitted) -> Equipped:
        for snapshot in self._snapshots:
            if snapshot.equipped.prepared.tree == tree and snapshot.uncommitted == uncommitted:
                return snapshot.equipped
        context = self._context
        with contextlib.ExitStack() as stack:
            workspace = stack.enter_context(Workspace.create())
            try:
                prepared = self._task_snapshots.prepare(
                    workspace,
                    tree,
                    self._environment,
                    is_trusted=context.is_the_projects(tree),
                    user="checks",
                    services_of=self,
                    care="repeat",
                    uncommitted=uncommitted,
                )
            except SetupError as error:
                raise BrokenCheckError(f"its snapshot could not be set up: {error} {error.refusal}".strip()) from None
            equipped = equip(
                prepared, self._commands, self._task_snapshots, context.task, context.shown, for_agent=False
            )
            self._task_snapshots.run_hook(equipped.prepared)
            self._snapshots.append(_Snapshot(uncommitted, equipped))
            stack.pop_all()
        return equipped


def cause_in(output: str) -> str:
    """Return the line that best explains a failure. A runner's own line says only that there was one."""
    return one_line(decisive_line(_RUNNERS_LINE.sub("", output) or output))


def _without_echoes(output: str, calls: Sequence[Call]) -> str:
    """make and npm print each command before they run it. The files that it names are no findings.

    Nor are those in a hook's title, which pre-commit prints.
    """
    output = _HOOKS_TITLE.sub("", output)
    starts = tuple(" ".join(call.words[:2]) for call in calls if len(call.words) > 1)
    lines = output.splitlines(keepends=True)
    return "".join(line for line in lines if not re.sub(r"""^[>$+] |["']""", "", line).startswith(starts))


def _reads_only_unstaged(call: Call) -> bool:
    """With ``--exit-code`` it asks what an earlier command has changed, so the patch must be staged."""
    if call.program != "git" or "diff" not in call.arguments:
        return False
    return {"HEAD", "--cached", "--staged", "--exit-code", "--quiet"}.isdisjoint(call.arguments)


def _with_exact_output(command: str) -> str:
    calls = [call for call in calls_in(command) if call.program != "cd"]
    if len(calls) != 1 or calls[0].program not in ("ruff", "black", "gofmt", "biome"):
        return command
    launcher, start, rest = command.rpartition(" ".join(calls[0].forms[-1][:2]))
    own = start + rest
    for pattern, replacement in _MORE_EXACT:
        own = re.sub(rf"^{pattern}(?= )", replacement, own)
    return launcher + own


def _require_known_status(check: Check, done: Finished, output: str) -> None:
    """See that the command ended with a status that means either findings or none."""
    if done.exit_code and (missing := _NOT_INSTALLED.search(output)):
        raise BrokenCheckError(
            f"`{check.run}` lacks a program: {one_line(missing[0])}. Install it, or add it to setup_cmd."
        )
    if done.exit_code in range(min(_CANNOT_START)):
        return
    message = f"`{check.run}` ended with status {done.exit_code}: {cause_in(output).rstrip('.')}."
    if done.exit_code in _CANNOT_START:
        message += " Install it, or add it to setup_cmd."
    raise BrokenCheckError(message)


def _stamps_of(prepared: PreparedWorkspace) -> dict[str, int]:
    """Return when each of the project's files was last changed."""
    stamps = {}
    for path in prepared.tree:
        if is_plain_file(prepared.tree, path):
            with contextlib.suppress(OSError):
                stamps[path] = os.lstat(f"{prepared.workspace.code}/{path}").st_ctime_ns
    return stamps


def _undo_rewrites(prepared: PreparedWorkspace, earlier_stamps: dict[str, int]) -> Iterator[Finding]:
    """Yield what a command that fixes files has changed, and undo it for the next command."""
    stamps = _stamps_of(prepared)
    for path, stamp in earlier_stamps.items():
        if stamps.get(path) == stamp:
            continue
        old = prepared.tree[path]
        file = _place_of(path, prepared.workspace)
        new = read_file(file)
        if new and new.data == old.data:
            continue
        if new:
            lines = list(changed_lines(path, lines_of(prepared.tree, path), lines_of({path: new}, path)))
            yield from lines or [Finding(path, 1, f"the check would rewrite the line ends of {path}")]
        file.unlink(missing_ok=True)
        write_whole(file, old.data)
        if old.mode == EXECUTABLE:
            file.chmod(0o755)


def _place_of(path: str, workspace: Workspace) -> Path:
    file = workspace.code / path
    if file.parent.resolve() != file.parent:
        raise BrokenCheckError(f"a command has put a link in the place of a folder above {path}")
    return file


def _plain_text(stream: bytes, workspace: Workspace) -> str:
    """Return a command's output without colour, and with its paths relative to the snapshot."""
    text = without_colour(stream.decode(errors="replace"))
    return text.replace(f"{workspace.code}/", "")


def _as_argument(path: str) -> str:
    # Some names would be taken for options without the ./
    if path.startswith(("-", "@", "+")):
        return f"./{path}"
    return path
