"""Claude Code with a shell."""

import re
import shlex
import shutil
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from pytest_autogpt.agents.base import Job
from pytest_autogpt.agents.claude import Claude
from pytest_autogpt.agents.reach import Reach
from pytest_autogpt.agents.sealed import CONFINEMENT
from pytest_autogpt.runtime.seal.mechanisms import NoSealError, mechanism_in_force
from pytest_autogpt.runtime.secrets import is_secret_name

RECOMMENDATION = (
    "claude has no shell, so a rule such as `run the tests` can have no effect on it. claude-shell works here, "
    'and is closer to how people use Claude Code: set agent = "claude-shell" under [bench].'
)

_PROVIDERS_VARIABLE = re.compile(r"(ANTHROPIC|CLAUDE|AWS|AZURE)_\w+", re.ASCII)


class ClaudeShell(Claude):
    """The preset that runs Claude Code with Bash."""

    name = "claude-shell"
    declared_capabilities = replace(
        Claude.declared_capabilities, has_shell=True, confinement=CONFINEMENT, litter=r"(.*/)?\.claude/\.cc-.*"
    )
    TOOLS = f"{Claude.TOOLS},Bash"

    def _reach(self, job: Job, login: Mapping[str, Any]) -> Reach:
        reach = super()._reach(job, login)
        # Only the commands get the task's PATH, and they get it after any start-up file. They need no key.
        keys = [name for name in reach.env if _PROVIDERS_VARIABLE.fullmatch(name) and is_secret_name(name)]
        lines = [f"export PATH={shlex.quote(job.snapshot.env['PATH'])}", *(f"unset {name}" for name in keys)]
        script = job.scratch / "variables.sh"
        script.write_text("".join(f"{line}\n" for line in lines))
        reach.set({"CLAUDE_ENV_FILE": str(script), "CLAUDE_CODE_TMPDIR": job.snapshot.env["TMPDIR"]})
        return reach

    def _settings(self, job: Job, login: Mapping[str, Any]) -> dict[str, Any]:
        base = super()._settings(job, login)
        return base | {
            "disableSkillShellExecution": False,
            # The seal holds its commands. Its own sandbox would keep them from the services, and cannot always start.
            "permissions": {"allow": ["Bash"], "deny": base["permissions"]["deny"]},
            "sandbox": {"enabled": False},
        }


def is_usable() -> bool:
    """Return whether claude-shell seems able to run here. No agent is started to find out."""
    if not shutil.which("claude"):
        return False
    try:
        mechanism_in_force()
    except NoSealError:
        return False
    return True
