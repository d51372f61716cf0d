"""Claude Code with a shell, whose commands run in Claude Code's own sandbox."""

import re
import shlex
import shutil
import sys
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from pytest_autogpt.agents.base import Command, Job, Output
from pytest_autogpt.agents.claude import Claude, settings
from pytest_autogpt.agents.homes import personal_paths
from pytest_autogpt.core.config import Config
from pytest_autogpt.core.errors import AutogptError
from pytest_autogpt.core.records import AgentRun
from pytest_autogpt.runtime.confinement import confinement_problem, refuse_nesting
from pytest_autogpt.runtime.variables import cache_variables

RECOMMENDATION = (
    "claude has no shell, so a rule such as `run the tests` can have no effect on it. claude-shell works here, "
    'and is closer to how people use Claude Code: set agent = "claude-shell" under [bench].'
)


class ClaudeShell(Claude):
    """The preset that runs Claude Code with Bash."""

    name = "claude-shell"
    declared_capabilities = replace(
        Claude.declared_capabilities,
        has_shell=True,
        confinement="It has a shell, inside Claude Code's sandbox: it writes only to the trial's folder, and cannot "
        "reach your repository, the store, its key or the network.",
        litter=r"(.*/)?\.claude/\.cc-.*",
    )
    TOOLS = f"{Claude.TOOLS},Bash"

    def check(self) -> None:
        super().check()
        if problem := sandbox_problem():
            raise AutogptError(f"{self.name} runs only inside Claude Code's sandbox. {problem}, or use `claude`.")

    def review_config(self, config: Config) -> list[str]:
        refuse_nesting(self.name, config.bench.sandbox)
        return []

    def command(self, job: Job) -> Command:
        command = super().command(job)
        temporary = Path(job.snapshot.env["TMPDIR"])
        # Only the commands get the task's PATH, and they get it after any start-up file of the user's.
        own = {"PATH": job.snapshot.env["PATH"], **cache_variables(temporary)}
        script = job.scratch / "variables.sh"
        exports = [f"export {name}={shlex.quote(value)}\n" for name, value in own.items()]
        script.write_text("".join(exports))
        added = {"CLAUDE_ENV_FILE": str(script), "CLAUDE_CODE_TMPDIR": str(temporary)}
        return replace(command, env={**(command.env or {}), **added})

    def read(self, output: Output) -> AgentRun:
        run = super().read(output)
        if not run.work:
            return run
        errors = [step.error for step in run.work.steps if step.kind == "command"]
        # Otherwise this would be scored as an agent that had a shell.
        if errors and all(re.match(r"Exit code \d+ (bwrap|sandbox-exec): ", error) for error in errors):
            return replace(run, unavailable=f"its sandbox could not start, so no command ran\n{errors[0]}")
        return run

    def _settings(self, job: Job, login: Mapping[str, Any]) -> dict[str, Any]:
        base = super()._settings(job, login)
        env = {**job.snapshot.env, **login["env"]}
        denied_variables = [{"name": name, "mode": "deny"} for name in settings.secrets_in(env)]
        hidden = [*job.off_limits, *personal_paths(), *settings.cloud_logins(env)]
        readable = [job.snapshot.path, *job.readable, *job.writable]
        return base | {
            "disableSkillShellExecution": False,
            # Without this, a command that uses a variable would wait for an approval that never comes.
            "permissions": base["permissions"] | {"allow": ["Bash"]},
            "sandbox": {
                "enabled": True,
                "failIfUnavailable": True,
                "autoAllowBashIfSandboxed": True,
                "allowUnsandboxedCommands": False,
                # Inside our sandbox it cannot mount a /proc of its own. Ours already hides all other processes.
                "enableWeakerNestedSandbox": job.is_sandboxed,
                "network": {"allowedDomains": [], "strictAllowlist": True},
                "filesystem": {
                    "denyRead": [str(path) for path in hidden if path.exists()],
                    "allowRead": list(map(str, readable)),
                    "allowWrite": list(map(str, job.writable)),
                },
                "credentials": {"envVars": denied_variables},
            },
        }


def sandbox_problem() -> str:
    """Return why Claude Code's sandbox cannot start here and what to do about it, or "" if it can."""
    if sys.platform == "linux":
        missing = [name for name in ("bwrap", "socat") if not shutil.which(name)]
        if missing:
            return f"That needs {' and '.join(missing)} on PATH. Run `apt install bubblewrap socat`"
    return confinement_problem()


def is_usable() -> bool:
    """Return whether claude-shell seems able to run here. No agent is started to find out."""
    return bool(shutil.which("claude")) and not sandbox_problem()
