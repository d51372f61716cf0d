"""Claude Code with a shell."""

import json
import re
import shlex
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from pytest_autogpt.agents.add_ons.records import AddOn
from pytest_autogpt.agents.base import Job
from pytest_autogpt.agents.claude import Claude, add_ons, settings
from pytest_autogpt.agents.claude.sanitise import for_a_shell
from pytest_autogpt.agents.homes import user_settings, write_private
from pytest_autogpt.agents.reach import Reach
from pytest_autogpt.agents.sealed import CONFINEMENT
from pytest_autogpt.core.keys import digest
from pytest_autogpt.core.records import Snapshot
from pytest_autogpt.core.trees import File
from pytest_autogpt.runtime.secrets import is_secret_name

RECOMMENDATION = (
    "claude has no shell, so a rule such as `run the tests` can have no effect on it. claude-shell works here, "
    'and is closer to how people use Claude Code: set agent = "claude-shell" under [bench].'
)

_PROVIDERS_VARIABLE = re.compile(r"(ANTHROPIC|CLAUDE|AWS|AZURE)_\w+", re.ASCII)


class ClaudeShell(Claude):
    """The preset that runs Claude Code with Bash, and with the project's add-ons."""

    name = "claude-shell"
    declared_capabilities = replace(
        Claude.declared_capabilities,
        has_shell=True,
        confinement=CONFINEMENT,
        litter=r"(.*/)?\.claude/(\.cc-|worktrees/|agent-memory).*",
    )
    TOOLS = f"{Claude.TOOLS},Bash,Agent,ToolSearch"
    NEEDED_FLAGS = (*Claude.NEEDED_FLAGS, "--include-hook-events", "--plugin-dir")

    def fingerprint(self) -> str:
        return f"{self.name}:{digest(self.TOOLS)}"

    def prepare(self, snapshot: Snapshot) -> list[str]:
        notes = super().prepare(snapshot)
        add_ons.note_loading(snapshot.path)
        return notes

    def confine(self, path: str, file: File) -> tuple[File, list[str]]:
        return for_a_shell(path, file)

    def reads(self, path: str) -> bool:
        return super().reads(path) or path == ".mcp.json" or path.startswith(".claude/agents/")

    def installed_plugins(self) -> dict[str, Path]:
        return add_ons.installed_plugins()

    def _as_applied(self, add_on: AddOn) -> AddOn:
        return add_on

    def _flags_for_add_ons(self, job: Job) -> list[str]:
        folders = add_ons.lay_out_plugins(job.add_ons, job.snapshot.path)
        return ["--include-hook-events", *(f"--plugin-dir={folder}" for folder in folders)]

    def _reach(self, job: Job, login: Mapping[str, Any]) -> Reach:
        reach = super()._reach(job, login)
        # A start-up file may reset PATH, so the commands get it again afterwards. They need no key.
        path = job.snapshot.env["PATH"]
        keys = [name for name in reach.env if _PROVIDERS_VARIABLE.fullmatch(name) and is_secret_name(name)]
        lines = [f"export PATH={shlex.quote(path)}", *(f"unset {name}" for name in keys)]
        script = job.scratch / "variables.sh"
        script.write_text("".join(f"{line}\n" for line in lines))
        reach.set({"CLAUDE_ENV_FILE": str(script), "CLAUDE_CODE_TMPDIR": job.snapshot.env["TMPDIR"], "PATH": path})
        # The servers of the user's account stay out, and the project's are there from the first request.
        reach.set({"ENABLE_CLAUDEAI_MCP_SERVERS": "false", "MCP_CONNECTION_NONBLOCKING": "0"})
        _trust(job.snapshot.path, Path(reach.env["CLAUDE_CONFIG_DIR"], ".claude.json"))
        return reach

    def _settings(self, job: Job, login: Mapping[str, Any]) -> dict[str, Any]:
        base = settings.confined(job.snapshot.path, login)
        allowed = ["Bash", "Skill", *add_ons.tools_of_servers(job.add_ons)]
        return {
            **base,
            **add_ons.settings_for(job.add_ons),
            "disableSkillShellExecution": False,
            # The seal holds its commands. Its own sandbox would keep them from the services, and cannot always start.
            "permissions": {"allow": allowed, "deny": base["permissions"]["deny"]},
            "sandbox": {"enabled": False},
        }


def _trust(snapshot: Path, state: Path) -> None:
    """It loads plugins only in a folder that a person has said they trust."""
    projects = {str(snapshot): {"hasTrustDialogAccepted": True}}
    write_private(state, json.dumps(user_settings(state) | {"projects": projects}))
