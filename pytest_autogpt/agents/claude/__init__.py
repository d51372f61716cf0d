"""Claude Code, able to edit the snapshot's files and nothing else."""

import json
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from pytest_autogpt.agents import installed as installed
from pytest_autogpt.agents.base import Capabilities, Command, Job, Output, Place
from pytest_autogpt.agents.base import Preset as Preset
from pytest_autogpt.agents.claude import settings
from pytest_autogpt.agents.claude.sanitise import sanitise
from pytest_autogpt.agents.claude.transcript import read_transcript, steps_in
from pytest_autogpt.agents.reach import Reach
from pytest_autogpt.agents.sealed import CliPreset
from pytest_autogpt.core.records import AgentRun, Snapshot
from pytest_autogpt.core.trees import Tree

_FLAGS = [
    *("--print", "--output-format", "stream-json", "--verbose", "--no-session-persistence"),
    *("--permission-mode", "acceptEdits", "--permission-prompts", "none"),
    *("--strict-mcp-config", "--setting-sources", "project"),
]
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
        "--tools",
        "--settings",
        "--effort",
        "--max-budget-usd",
    )
    declared_capabilities = Capabilities(
        runs_tests=False,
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

    def check(self) -> None:
        super().check()
        settings.user_login()

    def review_checkout(self, root: Path) -> None:
        settings.require_projects_provider(root)

    def prepare(self, snapshot: Snapshot) -> list[str]:
        return sanitise(snapshot.path)

    def command(self, job: Job) -> Command:
        login = settings.user_login()
        reach = self._reach(job, login)
        chosen = self._settings(job, settings.with_helpers_outside(login, reach))
        file = reach.write_login(job.scratch / "settings.json", json.dumps(chosen))
        arguments = [*_FLAGS, "--tools", self.TOOLS, "--settings", str(file)]
        options = {"--model": job.model, "--effort": job.effort, "--max-budget-usd": job.budget_usd}
        arguments += [f"{flag}={value}" for flag, value in options.items() if value]
        return self.sealed(job, [*arguments, *job.args], reach)

    def read(self, output: Output) -> AgentRun:
        return read_transcript(output)

    def reads(self, path: str) -> bool:
        return bool(_LOADED.search(path))

    def place(self, files: Tree) -> Place:
        return "claude"

    def _settings(self, job: Job, login: Mapping[str, Any]) -> dict[str, Any]:
        return settings.confined(job.snapshot.path, login)

    def _reach(self, job: Job, login: Mapping[str, Any]) -> Reach:
        return settings.reach_of(job, login)
