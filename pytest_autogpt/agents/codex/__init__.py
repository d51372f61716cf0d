"""Codex, inside the seal."""

import os
import re
from collections.abc import Iterator, Sequence

from pytest_autogpt.agents import installed as installed
from pytest_autogpt.agents.add_ons import hook_log
from pytest_autogpt.agents.add_ons.settings import Settings
from pytest_autogpt.agents.add_ons.uses import SUB_AGENT, Sign
from pytest_autogpt.agents.base import Capabilities, Command, Job, Output, Place
from pytest_autogpt.agents.base import Preset as Preset
from pytest_autogpt.agents.codex import settings
from pytest_autogpt.agents.codex.transcript import SESSION_FILES, read_transcript, steps_in, sub_agents_in
from pytest_autogpt.agents.homes import write_private as write_private
from pytest_autogpt.agents.logins import SharedLogin as SharedLogin
from pytest_autogpt.agents.sealed import CONFINEMENT, CliPreset
from pytest_autogpt.core.config import Config as Config
from pytest_autogpt.core.errors import AutogptError
from pytest_autogpt.core.records import AgentRun
from pytest_autogpt.core.trees import Tree
from pytest_autogpt.core.work import Step

LONGEST_INSTRUCTIONS = 32 * 1024

_LOADED = re.compile(
    r"AGENTS(\.override)?\.md$|\.(agents|codex)/skills/[^/]+/|\.codex/(config\.toml$|hooks\.json$|(agents|rules)/)"
)


class Codex(CliPreset):
    """The preset that runs ``codex exec``, with a settings folder of its own."""

    name = "codex"
    PROGRAM = "codex"
    PACKAGE = "@openai/codex"
    HELP = ("exec", "--help")
    # With --strict-config, a version that does not know one of our settings stops instead of ignoring it.
    NEEDED_FLAGS = ("--json", "--strict-config")
    SERVER_TOOLS = "{}."
    declared_capabilities = Capabilities(
        tracks_add_ons=True,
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
        output_files=(SESSION_FILES, hook_log.FILE),
    )
    steps_in = staticmethod(steps_in)

    def check(self) -> None:
        super().check()
        if not settings.is_logged_in(os.environ):
            raise AutogptError("Codex is not logged in. Run `codex login`, or set CODEX_API_KEY.")

    def command(self, job: Job) -> Command:
        arguments = ["exec", "--json", "--strict-config", *job.args]
        if any(add_on.hooks for add_on in job.add_ons):
            # Otherwise a person must approve each. The seal holds them.
            arguments.append("--dangerously-bypass-hook-trust")
        return self.sealed(job, [*arguments, "-"], settings.reach_of(job))

    def kept_settings(self, path: str, given: Settings) -> Settings:
        return settings.kept_of_projects(path, given)

    def read(self, output: Output) -> AgentRun:
        return read_transcript(output)

    def signs_of_add_ons(self, output: Output, steps: Sequence[Step]) -> Iterator[Sign]:
        yield from super().signs_of_add_ons(output, steps)
        yield from (Sign(SUB_AGENT + name) for name in sub_agents_in(output.scratch))

    def reads(self, path: str) -> bool:
        return bool(_LOADED.match(path))

    def place(self, files: Tree) -> Place:
        if "AGENTS.override.md" in files and files["AGENTS.override.md"].text.strip():
            return "override"
        return "agents"
