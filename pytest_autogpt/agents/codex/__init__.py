"""Codex, inside its own sandbox."""

import os
import re
from pathlib import Path

import tomlkit

from pytest_autogpt.agents import installed
from pytest_autogpt.agents.base import Capabilities, Command, Job, Output, Place, Preset
from pytest_autogpt.agents.codex import settings
from pytest_autogpt.agents.codex.transcript import SESSION_FILES, read_transcript, steps_in
from pytest_autogpt.agents.homes import write_private
from pytest_autogpt.agents.logins import SharedLogin
from pytest_autogpt.core.config import Config
from pytest_autogpt.core.errors import AutogptError
from pytest_autogpt.core.records import AgentRun
from pytest_autogpt.core.trees import Tree
from pytest_autogpt.runtime.confinement import refuse_nesting

PACKAGE = "@openai/codex"
LONGEST_INSTRUCTIONS = 32 * 1024

_LOADED = re.compile(r"AGENTS(\.override)?\.md$|\.(agents|codex)/skills/[^/]+/")


class Codex(Preset):
    """The preset that runs ``codex exec``, with settings and a sandbox profile of its own."""

    name = "codex"
    declared_capabilities = Capabilities(
        obeys_trial_budget=False,
        runs_tests=False,
        has_shell=True,
        confinement="It has a shell, inside Codex's sandbox: it writes only to the trial's folder, and cannot reach "
        "your repository, the store, its key or the network.",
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

    def review_config(self, config: Config) -> list[str]:
        refuse_nesting(self.name, config.bench.sandbox)
        return []

    def check(self) -> None:
        # With --strict-config, a version that does not know our sandbox profile stops instead of ignoring it.
        installed.require_flags(self._program(), ["exec", "--help"], ["--json", "--strict-config"], PACKAGE)
        if not settings.is_logged_in(os.environ):
            raise AutogptError("Codex is not logged in. Run `codex login`, or set CODEX_API_KEY.")

    def command(self, job: Job) -> Command:
        # A folder of its own: no flag keeps out all of the user's instructions and settings.
        home = job.scratch / "home/.codex"
        programs = installed.program_files(self._program())
        if settings.login_file().exists():
            # Only a file that is there can be denied to its commands.
            write_private(home / "auth.json", "{}")
        write_private(home / "config.toml", tomlkit.dumps(settings.confined(job, home, programs)))
        return Command(
            argv=[str(self._program()), "exec", "--json", "--strict-config", *job.args, "-"],
            stdin=job.prompt,
            env=settings.variables(job.snapshot.env, home),
            readable=programs,
            running=SharedLogin(settings.login_file(), home / "auth.json", settings.is_due_for_renewal),
        )

    def read(self, output: Output) -> AgentRun:
        return read_transcript(output)

    def reads(self, path: str) -> bool:
        return bool(_LOADED.match(path))

    def place(self, files: Tree) -> Place:
        if "AGENTS.override.md" in files and files["AGENTS.override.md"].text.strip():
            return "override"
        return "agents"

    def _program(self) -> Path:
        return installed.find_program("codex", PACKAGE)
