"""Gemini CLI, inside the seal."""

import os
import posixpath
import re
from dataclasses import replace
from typing import Literal

from pytest_autogpt.agents import installed
from pytest_autogpt.agents.add_ons import hook_log
from pytest_autogpt.agents.add_ons.on_disk import describe_stripped
from pytest_autogpt.agents.add_ons.settings import Settings
from pytest_autogpt.agents.base import Capabilities, Command, Job, Output, Place
from pytest_autogpt.agents.gemini import settings
from pytest_autogpt.agents.gemini.transcript import SESSION_FILES, read_transcript
from pytest_autogpt.agents.homes import write_private as write_private
from pytest_autogpt.agents.sealed import CONFINEMENT, CliPreset
from pytest_autogpt.core.config import Config
from pytest_autogpt.core.errors import AutogptError
from pytest_autogpt.core.records import AgentRun, Snapshot
from pytest_autogpt.core.trees import Tree

_FLAGS = ("--yolo", "--skip-trust", "--output-format=stream-json")
_LOADED = re.compile(
    r"(^|(?<!\.gemini)(?<!\.claude)/)(GEMINI|AGENTS|CLAUDE)\.md$"
    r"|^\.(gemini|agents)/skills/[^/]+/|^\.gemini/(settings\.json$|agents/)"
)
_VERSION_FILE = "version.txt"


class Gemini(CliPreset):
    """The preset that runs Gemini CLI, with a settings folder of its own."""

    name = "gemini"
    PROGRAM = "gemini"
    PACKAGE = "@google/gemini-cli"
    NEEDED_FLAGS = tuple(flag.partition("=")[0] for flag in _FLAGS)
    SERVER_TOOLS = "mcp_{}_"
    declared_capabilities = Capabilities(
        tracks_add_ons=True,
        obeys_trial_budget=False,
        runs_tests=False,
        has_shell=True,
        confinement=CONFINEMENT,
        confining_arguments=r"(--(sandbox|output-format|allowed-mcp-server-names|extensions)(=|$)|-[soe])",
        instruction_files=("GEMINI.md",),
        folders=(".gemini", ".agents"),
        import_depth=5,
        finds_nested_skills=False,
        output_files=(SESSION_FILES, _VERSION_FILE, hook_log.FILE),
    )

    def check(self) -> None:
        super().check()
        if not settings.login_kind(os.environ):
            raise AutogptError("Gemini CLI is not logged in. Run `gemini` and sign in, or set GEMINI_API_KEY.")

    def review_config(self, config: Config) -> list[str]:
        if config.bench.effort:
            return ["The effort only names this variant: Gemini CLI has no option for it."]
        return []

    def receives(self, setting: Literal["model", "effort"]) -> bool:
        return setting == "model"

    def command(self, job: Job) -> Command:
        # Its output does not name its version.
        (job.scratch / _VERSION_FILE).write_text(installed.printed_by(self.program(), "--version"))
        arguments = list(_FLAGS)
        if job.model:
            arguments.append(f"--model={job.model}")
        return self.sealed(job, [*arguments, *job.args], settings.reach_of(job))

    def read(self, output: Output) -> AgentRun:
        return replace(read_transcript(output), version=(output.scratch / _VERSION_FILE).read_text())

    def prepare(self, snapshot: Snapshot) -> list[str]:
        stripped = settings.strip_own_variables(snapshot.path / settings.VARIABLES_FILE)
        return [*super().prepare(snapshot), *describe_stripped(settings.VARIABLES_FILE, stripped)]

    def kept_settings(self, path: str, given: Settings) -> Settings:
        return settings.kept_of_projects(given)

    def reads(self, path: str) -> bool:
        return bool(_LOADED.search(path))

    def why_ignored(self, path: str, files: Tree) -> str:
        name = posixpath.basename(path)
        if name not in ("GEMINI.md", "AGENTS.md", "CLAUDE.md") or "/skills/" in path:
            return ""
        if name in settings.instruction_names(files):
            return ""
        return f"context.fileName in .gemini/settings.json does not name it. Add {name} there"

    def place(self, files: Tree) -> Place:
        if settings.instruction_names(files)[0] == "AGENTS.md":
            return "agents"
        return "gemini"
