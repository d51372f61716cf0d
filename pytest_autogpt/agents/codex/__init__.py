"""Codex, inside its own sandbox."""

import os
import re
from pathlib import Path

import tomlkit

from pytest_autogpt.agents import installed
from pytest_autogpt.agents.base import Capabilities, Command, Job, Output, Preset
from pytest_autogpt.agents.codex import settings
from pytest_autogpt.agents.codex.transcript import SESSION_FILES, describe_event, read_transcript
from pytest_autogpt.core.config import Config
from pytest_autogpt.core.errors import AutogptError
from pytest_autogpt.core.records import AgentRun

PACKAGE = "@openai/codex"

_LOADED = re.compile(r"AGENTS(\.override)?\.md$|\.(agents|codex)/skills/[^/]+/")


class Codex(Preset):
    """The preset that runs ``codex exec``, with a home folder and a sandbox profile of its own."""

    name = "codex"
    declared_capabilities = Capabilities(
        obeys_trial_budget=False,
        runs_tests=False,
        confining_arguments=r"(--(sandbox|add-dir|cd|profile|search|trust|yolo|full-auto|dangerously-[\w-]+)(=|$)|-[sCp])"
        r"|(--config=|-c)?(sandbox_\w+|(default_)?permissions|web_search|approval_policy|projects|mcp_servers)\b",
        instruction_files=("AGENTS.md", "AGENTS.override.md"),
        folders=(".agents", ".codex"),
        import_depth=0,
        hidden_by={"AGENTS.md": ("AGENTS.override.md",)},
        output_files=(SESSION_FILES,),
    )
    describe_event = staticmethod(describe_event)

    def review_config(self, config: Config) -> list[str]:
        if config.bench.budget and not config.prices:
            raise AutogptError(
                "Codex reports tokens but no cost, so the budget cannot bind it. "
                'Add [prices."MODEL"] with input and output to .autogpt/config.toml, or set the budget to 0.'
            )
        return []

    def check(self) -> None:
        # With --strict-config, a version that does not know our sandbox profile stops instead of ignoring it.
        installed.require_flags(self._program(), ["exec", "--help"], ["--json", "--strict-config"], PACKAGE)
        if not settings.is_logged_in(os.environ):
            raise AutogptError("Codex is not logged in. Run `codex login`, or set CODEX_API_KEY.")

    def command(self, job: Job) -> Command:
        # A home of its own: no flag keeps out all of the user's instructions and skills.
        home = job.scratch / "home"
        (home / ".codex").mkdir(parents=True, exist_ok=True)
        programs = installed.program_files(self._program())
        (home / ".codex/config.toml").write_text(tomlkit.dumps(settings.confined(job, home, programs)))
        login = home / ".codex/auth.json"
        if settings.login_file().exists() and not login.is_symlink():
            login.symlink_to(settings.login_file())
        return Command(
            argv=[str(self._program()), "exec", "--json", "--strict-config", *job.args, "-"],
            stdin=job.prompt,
            env=settings.variables(job.snapshot.env, home),
            readable=programs,
        )

    def read(self, output: Output) -> AgentRun:
        return read_transcript(output)

    def reads(self, path: str) -> bool:
        return bool(_LOADED.match(path))

    def _program(self) -> Path:
        return installed.find_program("codex", PACKAGE)
