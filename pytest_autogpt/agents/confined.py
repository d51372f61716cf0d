"""What the presets share whose programs have a shell and no sandbox that would hold it, and so run inside ours."""

import contextlib
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import ClassVar

from pytest_autogpt.agents import installed
from pytest_autogpt.agents.base import Command, Job, Preset
from pytest_autogpt.agents.homes import personal_paths
from pytest_autogpt.core.errors import AutogptError
from pytest_autogpt.runtime.confinement import confinement_problem
from pytest_autogpt.runtime.variables import cache_variables, without_credentials

CONFINEMENT = (
    "It has a shell, inside our sandbox: it writes only to the trial's folder, and cannot read your repository, the "
    "store or your agents' folders. Its commands can reach the network."
)


class ConfinedPreset(Preset):
    """A preset whose program is `name`, from the npm package `PACKAGE`."""

    PACKAGE: ClassVar[str]
    NEEDED_FLAGS: ClassVar[Sequence[str]]
    HELP: ClassVar[Sequence[str]] = ("--help",)

    def check(self) -> None:
        installed.require_flags(self.program(), self.HELP, self.NEEDED_FLAGS, self.PACKAGE)
        if problem := confinement_problem():
            raise AutogptError(f"{self.name} has a shell, so it runs only inside our sandbox. {problem}.")

    def program(self) -> Path:
        return installed.find_program(self.name, self.PACKAGE)

    def confined(
        self,
        job: Job,
        arguments: Sequence[str],
        env: Mapping[str, str],
        *,
        hidden: Sequence[Path] = (),
        running: contextlib.AbstractContextManager[object] | None = None,
    ) -> Command:
        """Return the command that gives the program its prompt on standard input. `hidden` replaces the usual."""
        return Command(
            argv=[str(self.program()), *arguments, *job.args],
            stdin=job.prompt,
            env={**env, **cache_variables(job.scratch / "cache")},
            readable=installed.program_files(self.program()),
            hidden=hidden or personal_paths(),
            is_confined=True,
            running=running or contextlib.nullcontext(),
        )


def without_others_keys(env: Mapping[str, str], own_prefixes: tuple[str, ...]) -> dict[str, str]:
    """Return `env` without other agents' keys, which this one's commands have no need of."""
    own = {name: value for name, value in env.items() if name.startswith(own_prefixes)}
    return without_credentials(env) | own
