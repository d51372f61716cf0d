"""Claude Code, able to edit the snapshot's files and nothing else."""

import json
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from pytest_autogpt.agents import installed as installed
from pytest_autogpt.agents.add_ons.finding import add_ons_in
from pytest_autogpt.agents.add_ons.records import AddOn
from pytest_autogpt.agents.add_ons.uses import Sign, signs_in_steps
from pytest_autogpt.agents.base import Capabilities, Command, Job, Output, Place
from pytest_autogpt.agents.base import Preset as Preset
from pytest_autogpt.agents.claude import settings
from pytest_autogpt.agents.claude.add_ons import signs_in_events
from pytest_autogpt.agents.claude.sanitise import for_editing, sanitise
from pytest_autogpt.agents.claude.transcript import read_transcript, steps_in
from pytest_autogpt.agents.reach import Reach
from pytest_autogpt.agents.sealed import CliPreset
from pytest_autogpt.core.records import AgentRun, Snapshot
from pytest_autogpt.core.trees import File, Files, Tree
from pytest_autogpt.core.work import Step

NO_SHELL = "`claude` has no shell, so it runs no hook, server, sub-agent or plugin. The agent `claude-shell` does"

_FLAGS = [
    *("--print", "--output-format", "stream-json", "--verbose", "--no-session-persistence"),
    *("--permission-mode", "acceptEdits", "--permission-prompts", "none"),
    *("--setting-sources", "project"),
]
_ITS_ADD_ONS = re.compile(r"\.claude/|\.mcp\.json$")
_NUMBER = re.compile(r"\d+")
_READS_AGENTS_MD_FROM = (2, 1, 277)
_LOADED = re.compile(
    r"(^|/)((CLAUDE|AGENTS)\.md$|\.claude/(rules/.*\.md$|commands/|output-styles/|skills/[^/]+/|settings\.json$))"
)


class Claude(CliPreset):
    """The preset that runs Claude Code, with file tools and no shell."""

    name = "claude"
    PROGRAM = "claude"
    PACKAGE = "@anthropic-ai/claude-code"
    NEEDED_FLAGS = (
        *(flag for flag in _FLAGS if flag.startswith("--")),
        "--strict-mcp-config",
        "--tools",
        "--settings",
        "--effort",
        "--max-budget-usd",
    )
    declared_capabilities = Capabilities(
        runs_tests=False,
        tracks_add_ons=True,
        confinement="It has no shell, and Claude Code's permissions hold its file tools to the snapshot.",
        confining_arguments=r"--(tools|allowed-?[tT]ools|settings|setting-sources|add-dir|permission-\w+|mcp-config"
        r"|plugin-\w+|agents|(allow-)?dangerously-[\w-]+|output-format)(=|$)",
        instruction_files=("CLAUDE.md", "CLAUDE.local.md", "AGENTS.md"),
        folders=(".claude",),
        import_depth=4,
        hidden_by={"AGENTS.md": ("CLAUDE.md", ".claude/CLAUDE.md")},
        finds_nested_skills=False,
        output_files=(),
    )
    steps_in = staticmethod(steps_in)
    TOOLS = "Read,Edit,Write,Glob,Grep,Skill"
    SERVER_TOOLS = "mcp__{}__"
    _version: tuple[int, ...] = ()
    """It is known once the program has been checked."""

    def check(self) -> None:
        super().check()
        settings.user_login()
        printed = installed.printed_by(self.program(), "--version")
        self._version = tuple(int(number) for number in _NUMBER.findall(printed)[:3])

    def review_checkout(self, root: Path) -> None:
        settings.require_projects_provider(root)

    def prepare(self, snapshot: Snapshot) -> list[str]:
        return sanitise(snapshot.path, self.confine)

    def confine(self, path: str, file: File) -> tuple[File, list[str]]:
        return for_editing(path, file)

    def add_ons(self, files: Files) -> list[AddOn]:
        return [self._as_applied(add_on) for add_on in add_ons_in(files) if _ITS_ADD_ONS.match(add_on.path)]

    def signs_of_add_ons(self, output: Output, steps: Sequence[Step]) -> Iterator[Sign]:
        yield from signs_in_steps(steps, output.add_ons, self.SERVER_TOOLS)
        yield from signs_in_events(output)

    def why_ignored(self, path: str, files: Tree) -> str:
        if path.endswith("AGENTS.md") and () < self._version < _READS_AGENTS_MD_FROM:
            version = ".".join(map(str, self._version))
            return f"Claude Code {version} reads no AGENTS.md. Upgrade it, or add a CLAUDE.md with the line @AGENTS.md"
        return ""

    def command(self, job: Job) -> Command:
        login = settings.user_login()
        reach = self._reach(job, login)
        chosen = self._settings(job, settings.with_helpers_outside(login, reach))
        file = reach.write_login(job.scratch / "settings.json", json.dumps(chosen))
        arguments = [*_FLAGS, *self._flags_for_add_ons(job), "--tools", self.TOOLS, "--settings", str(file)]
        options = {"--model": job.model, "--effort": job.effort, "--max-budget-usd": job.budget_usd}
        arguments += [f"{flag}={value}" for flag, value in options.items() if value]
        return self.sealed(job, [*arguments, *job.args], reach)

    def read(self, output: Output) -> AgentRun:
        return read_transcript(output)

    def reads(self, path: str) -> bool:
        return bool(_LOADED.search(path))

    def place(self, files: Tree) -> Place:
        return "claude"

    def _as_applied(self, add_on: AddOn) -> AddOn:
        if add_on.kind in ("command", "permissions") or add_on.not_applied:
            return add_on
        return replace(add_on, not_applied=NO_SHELL)

    def _flags_for_add_ons(self, job: Job) -> list[str]:
        return ["--strict-mcp-config"]

    def _settings(self, job: Job, login: Mapping[str, Any]) -> dict[str, Any]:
        return settings.confined(job.snapshot.path, login) | {"disableAllHooks": True}

    def _reach(self, job: Job, login: Mapping[str, Any]) -> Reach:
        return settings.reach_of(job, login)
