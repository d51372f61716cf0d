"""Codex, inside the seal."""

import os
import re

from pytest_autogpt.agents import installed as installed
from pytest_autogpt.agents.base import Capabilities, Command, Job, Output, Place
from pytest_autogpt.agents.base import Preset as Preset
from pytest_autogpt.agents.codex import settings
from pytest_autogpt.agents.codex.transcript import SESSION_FILES, read_transcript, steps_in
from pytest_autogpt.agents.homes import write_private as write_private
from pytest_autogpt.agents.logins import SharedLogin as SharedLogin
from pytest_autogpt.agents.sealed import CONFINEMENT, CliPreset
from pytest_autogpt.core.config import Config as Config
from pytest_autogpt.core.errors import AutogptError
from pytest_autogpt.core.records import AgentRun
from pytest_autogpt.core.trees import Tree

LONGEST_INSTRUCTIONS = 32 * 1024

_LOADED = re.compile(r"AGENTS(\.override)?\.md$|\.(agents|codex)/skills/[^/]+/")


class Codex(CliPreset):
    """The preset that runs ``codex exec``, with a settings folder of its own."""

    name = "codex"
    PROGRAM = "codex"
    PACKAGE = "@openai/codex"
    HELP = ("exec", "--help")
    # With --strict-config, a version that does not know one of our settings stops instead of ignoring it.
    NEEDED_FLAGS = ("--json", "--strict-config")
    declared_capabilities = Capabilities(
        obeys_trial_budget=False,
        runs_tests=False,
        has_shell=True,
        confinement=CONFINEMENT,
        confining_arguments=r"(--(sandbox|add-dir|cd|profile|search|trust|yolo|full-auto|dangerously-[\w-]+)(=|$)|-[sCp])"
        r"|(--config=|-c)?(sandbox_\w+|(default_)?permissions|web_search|approval_policy|projects|mcp_servers)\b",
        instruction_files=("AGENTS.md", "AGENTS.override.md"),
        folders=(".agents", ".codex"),
        import_depth=0,
        hidden_by={"AGENTS.md": ("AGENTS.override.md",)},
        longest_instructions=LONGEST_INSTRUCTIONS,
        output_files=(SESSION_FILES,),
    )
    steps_in = staticmethod(steps_in)

    def check(self) -> None:
        super().check()
        if not settings.is_logged_in(os.environ):
            raise AutogptError("Codex is not logged in. Run `codex login`, or set CODEX_API_KEY.")

    def command(self, job: Job) -> Command:
        return self.sealed(job, ["exec", "--json", "--strict-config", *job.args, "-"], settings.reach_of(job))

    def read(self, output: Output) -> AgentRun:
        return read_transcript(output)

    def reads(self, path: str) -> bool:
        return bool(_LOADED.match(path))

    def place(self, files: Tree) -> Place:
        if "AGENTS.override.md" in files and files["AGENTS.override.md"].text.strip():
            return "override"
        return "agents"
