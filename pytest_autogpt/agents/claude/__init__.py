"""Claude Code, able to edit the snapshot's files and nothing else."""

import json
import os
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from pytest_autogpt.agents import installed
from pytest_autogpt.agents.base import Capabilities, Command, Job, Output, Place, Preset
from pytest_autogpt.agents.claude import settings
from pytest_autogpt.agents.claude.sanitise import sanitise
from pytest_autogpt.agents.claude.transcript import read_transcript, steps_in
from pytest_autogpt.core.records import AgentRun, Snapshot
from pytest_autogpt.core.trees import Tree

PACKAGE = "@anthropic-ai/claude-code"

_FLAGS = [
    *("--print", "--output-format", "stream-json", "--verbose", "--no-session-persistence"),
    *("--permission-mode", "acceptEdits", "--permission-prompts", "none"),
    *("--strict-mcp-config", "--setting-sources", "project"),
]
_LOADED = re.compile(
    r"(^|/)((CLAUDE|AGENTS)\.md$|\.claude/(rules/.*\.md$|commands/|output-styles/|skills/[^/]+/|settings\.json$))"
)


class Claude(Preset):
    """The preset that runs Claude Code, with file tools and no shell."""

    name = "claude"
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
        needed = [flag for flag in _FLAGS if flag.startswith("--")] + ["--tools", "--settings", "--effort"]
        installed.require_flags(self._program(), ["--help"], [*needed, "--max-budget-usd"], PACKAGE)
        settings.user_login()

    def review_checkout(self, root: Path) -> None:
        settings.require_projects_provider(root)

    def prepare(self, snapshot: Snapshot) -> list[str]:
        return sanitise(snapshot.path)

    def command(self, job: Job) -> Command:
        login = settings.user_login()
        file = job.scratch / "settings.json"
        file.write_text(json.dumps(self._settings(job, login)))
        argv = [str(self._program()), *_FLAGS, "--tools", self.TOOLS, "--settings", str(file)]
        options = {"--model": job.model, "--effort": job.effort, "--max-budget-usd": job.budget_usd}
        argv += [f"{flag}={value}" for flag, value in options.items() if value]
        # On the task's PATH, a key helper or Claude Code itself could run the agent's code, unconfined.
        inherited = {**job.snapshot.env, "PATH": os.environ.get("PATH", os.defpath)}
        return Command(
            argv=[*argv, *job.args],
            stdin=job.prompt,
            env=settings.variables(inherited, login),
            readable=installed.program_files(self._program()),
            # It renews a login by replacing its file, under a lock that is beside it.
            writable=[settings.user_folder()] if settings.has_stored_login() else [],
        )

    def read(self, output: Output) -> AgentRun:
        return read_transcript(output)

    def reads(self, path: str) -> bool:
        return bool(_LOADED.search(path))

    def place(self, files: Tree) -> Place:
        return "claude"

    def _settings(self, job: Job, login: Mapping[str, Any]) -> dict[str, Any]:
        return settings.confined(job.snapshot.path, login)

    def _program(self) -> Path:
        return installed.find_program("claude", PACKAGE)
