"""Claude Code, able to edit the snapshot's files and nothing else."""

import json
import os
import re
from pathlib import Path

from pytest_autogpt.agents import installed
from pytest_autogpt.agents.base import Capabilities, Command, Job, Output, Preset
from pytest_autogpt.agents.claude import settings
from pytest_autogpt.agents.claude.sanitise import sanitise
from pytest_autogpt.agents.claude.transcript import describe_event, read_transcript
from pytest_autogpt.core.records import AgentRun, Snapshot

PACKAGE = "@anthropic-ai/claude-code"

_FLAGS = [
    *("--print", "--output-format", "stream-json", "--verbose", "--no-session-persistence"),
    *("--tools", "Read,Edit,Write,Glob,Grep,Skill"),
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
        confining_arguments=r"--(tools|allowed-?[tT]ools|settings|setting-sources|add-dir|permission-\w+|mcp-config"
        r"|plugin-\w+|agents|(allow-)?dangerously-[\w-]+|output-format)(=|$)",
        instruction_files=("CLAUDE.md", "CLAUDE.local.md", "AGENTS.md"),
        folders=(".claude",),
        import_depth=4,
        hidden_by={"AGENTS.md": ("CLAUDE.md", ".claude/CLAUDE.md")},
        skills_place="claude",
        output_files=(),
    )
    describe_event = staticmethod(describe_event)

    def check(self) -> None:
        needed = [flag for flag in _FLAGS if flag.startswith("--")] + ["--settings", "--effort", "--max-budget-usd"]
        installed.require_flags(self._program(), ["--help"], needed, PACKAGE)
        settings.user_login()

    def prepare(self, snapshot: Snapshot) -> list[str]:
        return sanitise(snapshot.path)

    def command(self, job: Job) -> Command:
        login = settings.user_login()
        file = job.scratch / "settings.json"
        file.write_text(json.dumps(settings.confined(job.snapshot.path, login)))
        argv = [str(self._program()), *_FLAGS, "--settings", str(file)]
        options = {"--model": job.model, "--effort": job.effort, "--max-budget-usd": job.budget_usd}
        argv += [f"{flag}={value}" for flag, value in options.items() if value]
        # It has no shell, so no use for the task's Python, where a key helper could import the agent's code.
        inherited = {**job.snapshot.env, "PATH": os.environ.get("PATH", os.defpath)}
        return Command(
            argv=[*argv, *job.args],
            stdin=job.prompt,
            env=settings.variables(inherited, login),
            readable=installed.program_files(self._program()),
        )

    def read(self, output: Output) -> AgentRun:
        return read_transcript(output)

    def reads(self, path: str) -> bool:
        return bool(_LOADED.search(path))

    def _program(self) -> Path:
        return installed.find_program("claude", PACKAGE)
