"""GitHub Copilot CLI, inside the seal."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace

from pytest_autogpt.agents.add_ons import hook_log
from pytest_autogpt.agents.add_ons.records import AddOn
from pytest_autogpt.agents.add_ons.settings import CLAUDE_SETTINGS, Settings
from pytest_autogpt.agents.add_ons.uses import Sign
from pytest_autogpt.agents.base import Capabilities, Command, Job, Output, Place
from pytest_autogpt.agents.copilot import settings
from pytest_autogpt.agents.copilot.transcript import SESSION_FILES, USAGE_FILE, failed_servers, read_transcript
from pytest_autogpt.agents.homes import user_settings as user_settings
from pytest_autogpt.agents.homes import write_private as write_private
from pytest_autogpt.agents.sealed import CONFINEMENT, CliPreset
from pytest_autogpt.core.records import AgentRun
from pytest_autogpt.core.trees import File, Files, Tree
from pytest_autogpt.core.work import Step

_FLAGS = (
    *("--yolo", "--no-ask-user", "--no-auto-update", "--output-format=json"),
    *("--disable-builtin-mcps", "--excluded-tools=web_fetch,web_search"),
)
_LOADED = re.compile(
    r"^((?!\.)[^/]+/)*(AGENTS|CLAUDE|GEMINI)\.md$|^\.(github|claude|agents)/skills/[^/]+/|^\.claude/rules/.*\.md$"
    r"|^\.github/(copilot-instructions\.md$|instructions/.*\.instructions\.md$|agents/|hooks/[^/]+\.json$)"
    r"|^(\.mcp|\.github/mcp|\.github/copilot/settings|\.claude/settings)\.json$|^\.claude/agents/"
)


class Copilot(CliPreset):
    """The preset that runs Copilot CLI, with a settings folder of its own."""

    name = "copilot"
    PROGRAM = "copilot"
    PACKAGE = "@github/copilot"
    NEEDED_FLAGS = (*(flag.partition("=")[0] for flag in _FLAGS), "--usage-output-file")
    SERVER_TOOLS = "{}-"
    declared_capabilities = Capabilities(
        tracks_add_ons=True,
        obeys_trial_budget=False,
        runs_tests=False,
        has_shell=True,
        confinement=CONFINEMENT,
        confining_arguments=r"--(output-format|usage-output-file|config-dir|[\w-]*mcp[\w-]*|plugin-dir|share\S*)(=|$)",
        instruction_files=("AGENTS.md", "CLAUDE.md", "GEMINI.md", ".github/copilot-instructions.md"),
        folders=tuple(f".github/{name}" for name in ("instructions", "skills", "prompts", "agents", "chatmodes")),
        import_depth=5,
        output_files=(SESSION_FILES, USAGE_FILE, hook_log.FILE),
    )

    def command(self, job: Job) -> Command:
        options = {
            "--model": job.model,
            "--reasoning-effort": job.effort,
            "--usage-output-file": job.scratch / USAGE_FILE,
        }
        arguments = [*_FLAGS, *(f"{flag}={value}" for flag, value in options.items() if value)]
        command = self.sealed(job, [*arguments, *job.args], settings.reach_of(job))
        # It asks for the list of its own releases, whatever its settings.
        return replace(command, tries_by_itself=["api.github.com:443"])

    def read(self, output: Output) -> AgentRun:
        return read_transcript(output)

    def add_ons(self, files: Files) -> list[AddOn]:
        add_ons = []
        for add_on in super().add_ons(files):
            if add_on.kind == "plugin":
                add_ons.append(replace(add_on, not_applied="a trial gives Copilot CLI no plugins"))
            elif add_on.kind != "permissions":
                add_ons.append(add_on)
        return add_ons

    def confine(self, path: str, file: File) -> tuple[File, list[str]]:
        confined, stripped = super().confine(path, file)
        if path == CLAUDE_SETTINGS:
            # The rest of that file is for Claude Code.
            return confined, []
        return confined, stripped

    def kept_settings(self, path: str, given: Settings) -> Settings:
        if not path.endswith("/settings.json"):
            return given
        return {key: value for key, value in given.items() if key in ("$schema", "hooks", "disableAllHooks")}

    def signs_of_add_ons(self, output: Output, steps: Sequence[Step]) -> Iterator[Sign]:
        yield from super().signs_of_add_ons(output, steps)
        yield from failed_servers(output)

    def reads(self, path: str) -> bool:
        return bool(_LOADED.search(path))

    def place(self, files: Tree) -> Place:
        # A new AGENTS.md would do for Copilot, but a team's Claude Code would never read it.
        if "CLAUDE.md" in files and "AGENTS.md" not in files:
            return "claude"
        return "agents"
