"""GitHub Copilot CLI, inside our sandbox."""

import json
import os
import re
from pathlib import Path

from pytest_autogpt.agents.base import Capabilities, Command, Job, Output, Place
from pytest_autogpt.agents.confined import CONFINEMENT, ConfinedPreset, without_others_keys
from pytest_autogpt.agents.copilot.transcript import SESSION_FILES, USAGE_FILE, read_transcript
from pytest_autogpt.agents.homes import user_settings, write_private
from pytest_autogpt.core.records import AgentRun
from pytest_autogpt.core.trees import Tree

_FLAGS = (
    *("--yolo", "--no-ask-user", "--no-auto-update", "--output-format=json"),
    *("--disable-builtin-mcps", "--excluded-tools=web_fetch,web_search"),
)
_LOADED = re.compile(
    r"^((?!\.)[^/]+/)*(AGENTS|CLAUDE|GEMINI)\.md$|^\.(github|claude|agents)/skills/[^/]+/|^\.claude/rules/.*\.md$"
    r"|^\.github/(copilot-instructions\.md$|instructions/.*\.instructions\.md$|agents/)"
)
_LOGIN_SETTING = re.compile(r"model|\w*(token|logged_?in|auth(?!or)|proxy|provider|host)\w*", re.IGNORECASE)
_BEHAVIOUR_VARIABLE = re.compile(r"COPILOT_(CUSTOM_INSTRUCTIONS_DIRS|SKILLS_DIRS|CLI|AGENT_\w+|CACHE_HOME)")


class Copilot(ConfinedPreset):
    """The preset that runs Copilot CLI, with a settings folder of its own."""

    name = "copilot"
    PACKAGE = "@github/copilot"
    NEEDED_FLAGS = (*(flag.partition("=")[0] for flag in _FLAGS), "--usage-output-file")
    declared_capabilities = Capabilities(
        obeys_trial_budget=False,
        runs_tests=False,
        has_shell=True,
        confinement=CONFINEMENT,
        confining_arguments=r"--(output-format|usage-output-file|config-dir|[\w-]*mcp[\w-]*|plugin-dir|share\S*)(=|$)",
        instruction_files=("AGENTS.md", "CLAUDE.md", "GEMINI.md", ".github/copilot-instructions.md"),
        folders=tuple(f".github/{name}" for name in ("instructions", "skills", "prompts", "agents", "chatmodes")),
        import_depth=5,
        output_files=(SESSION_FILES, USAGE_FILE),
    )

    def command(self, job: Job) -> Command:
        home, users = job.scratch / "home", Path(os.environ.get("COPILOT_HOME") or Path.home() / ".copilot")
        # Its token is never renewed, so a copy does the user's login no harm.
        for name in ("config.json", "settings.json"):
            kept = {key: value for key, value in user_settings(users / name).items() if _LOGIN_SETTING.fullmatch(key)}
            write_private(home / name, json.dumps(kept))
        inherited = without_others_keys(job.snapshot.env, ("COPILOT_",))
        env = {name: value for name, value in inherited.items() if not _BEHAVIOUR_VARIABLE.fullmatch(name)}
        options = {
            "--model": job.model,
            "--reasoning-effort": job.effort,
            "--usage-output-file": job.scratch / USAGE_FILE,
        }
        arguments = [*_FLAGS, *(f"{flag}={value}" for flag, value in options.items() if value)]
        return self.confined(job, arguments, env | {"COPILOT_HOME": str(home)})

    def read(self, output: Output) -> AgentRun:
        return read_transcript(output)

    def reads(self, path: str) -> bool:
        return bool(_LOADED.search(path))

    def place(self, files: Tree) -> Place:
        # A new AGENTS.md would do for Copilot, but a team's Claude Code would never read it.
        return "claude" if "CLAUDE.md" in files and "AGENTS.md" not in files else "agents"
