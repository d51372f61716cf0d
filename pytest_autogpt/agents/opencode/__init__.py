"""opencode, inside the seal."""

import os
import re
import shutil
from collections.abc import Iterator, Sequence
from pathlib import Path

from pytest_autogpt.agents.add_ons import hook_log
from pytest_autogpt.agents.add_ons.settings import Settings
from pytest_autogpt.agents.add_ons.uses import Sign
from pytest_autogpt.agents.base import Capabilities, Command, Job, Output, Place
from pytest_autogpt.agents.logins import SharedLogin as SharedLogin
from pytest_autogpt.agents.opencode import settings
from pytest_autogpt.agents.opencode.transcript import DATABASE, LOGS, failed_servers, read_transcript
from pytest_autogpt.agents.sealed import CONFINEMENT, CliPreset
from pytest_autogpt.core.errors import AutogptError
from pytest_autogpt.core.records import AgentRun, Snapshot
from pytest_autogpt.core.trees import Tree
from pytest_autogpt.core.work import Step

_FLAGS = ("--format=json", "--auto", "--title=task")
_LOADED = re.compile(
    r"(^|(?<!\.claude)/)(AGENTS|CLAUDE)\.md$|^\.(opencode|claude|agents)/skills/[^/]+/|^(\.opencode/)?opencode\.jsonc?$"
    r"|^\.opencode/(agent|plugin|tool)s?/"
)


class Opencode(CliPreset):
    """The preset that runs ``opencode run``, with settings and a database of its own."""

    name = "opencode"
    PROGRAM = "opencode"
    PACKAGE = "opencode-ai"
    HELP = ("run", "--help")
    NEEDED_FLAGS = (*(flag.partition("=")[0] for flag in _FLAGS), "--dir")
    SERVER_TOOLS = "{}_"
    declared_capabilities = Capabilities(
        tracks_add_ons=True,
        obeys_trial_budget=False,
        runs_tests=False,
        has_shell=True,
        confinement=CONFINEMENT,
        confining_arguments=r"--(format|dir|attach|share)(=|$)",
        instruction_files=("AGENTS.md", "CLAUDE.md"),
        folders=(".opencode", ".agents"),
        import_depth=0,
        hidden_by={"CLAUDE.md": ("AGENTS.md",)},
        litter=r"\.opencode/(\.gitignore|\.npmrc|package(-lock)?\.json|bun\.lock|node_modules/.*)",
        output_files=(f"{DATABASE}*", LOGS, hook_log.FILE),
    )

    def check(self) -> None:
        super().check()
        settings.user_provider()
        if not shutil.which("rg", path=settings.with_its_tools(os.environ.get("PATH", ""))):
            raise AutogptError(
                "opencode needs ripgrep to search and to load skills, and would download it again for every trial. "
                "Install it (`apt install ripgrep`, or `brew install ripgrep`)."
            )

    def prepare(self, snapshot: Snapshot) -> list[str]:
        settings.stay_offline(snapshot.path / ".opencode")
        return super().prepare(snapshot)

    def review_checkout(self, root: Path) -> None:
        settings.require_projects_provider(root)

    def kept_settings(self, path: str, given: Settings) -> Settings:
        return settings.kept_of_projects(given)

    def signs_of_add_ons(self, output: Output, steps: Sequence[Step]) -> Iterator[Sign]:
        yield from super().signs_of_add_ons(output, steps)
        yield from failed_servers(output)

    def command(self, job: Job) -> Command:
        options = {"--dir": job.snapshot.path, "--model": job.model, "--variant": job.effort}
        arguments = ["run", *_FLAGS, *(f"{flag}={value}" for flag, value in options.items() if value)]
        return self.sealed(job, [*arguments, *job.args], settings.reach_of(job))

    def read(self, output: Output) -> AgentRun:
        return read_transcript(output)

    def reads(self, path: str) -> bool:
        return bool(_LOADED.search(path))

    def place(self, files: Tree) -> Place:
        # A new AGENTS.md would take the place of CLAUDE.md.
        if "CLAUDE.md" in files and "AGENTS.md" not in files:
            return "claude"
        return "agents"
