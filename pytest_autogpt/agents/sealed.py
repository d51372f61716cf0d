"""What the presets share whose programs have a shell. Each runs in the seal, with no sandbox of its own."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import ClassVar

from pytest_autogpt.agents import installed
from pytest_autogpt.agents.base import Command, Job, Preset
from pytest_autogpt.agents.reach import Reach
from pytest_autogpt.core.errors import AutogptError
from pytest_autogpt.runtime.seal.mechanisms import NoSealError, mechanism_in_force
from pytest_autogpt.runtime.seal.toolchains import needed_by_program

CONFINEMENT = (
    "It has a shell, inside the seal: it writes only to the trial's folder, has none of your files or variables but "
    "its own login, and reaches only its provider, the services and agent_hosts."
)


class CliPreset(Preset):
    """A preset whose program is `PROGRAM`, from the npm package `PACKAGE`."""

    PROGRAM: ClassVar[str]
    PACKAGE: ClassVar[str]
    NEEDED_FLAGS: ClassVar[Sequence[str]]
    HELP: ClassVar[Sequence[str]] = ("--help",)

    def check(self) -> None:
        installed.require_flags(self.program(), self.HELP, self.NEEDED_FLAGS, self.PACKAGE)
        if self.declared_capabilities.has_shell:
            try:
                mechanism_in_force()
            except NoSealError as error:
                raise AutogptError(f"{self.name} has a shell, so it runs only inside the seal. {error}") from None

    def program(self) -> Path:
        return installed.find_program(self.PROGRAM, self.PACKAGE)

    def sealed(self, job: Job, arguments: Sequence[str], reach: Reach) -> Command:
        """Return the command that gives the program its prompt on standard input."""
        command = reach.command([str(self.program()), *arguments], stdin=job.prompt)
        return replace(
            command,
            readable=[*command.readable, *needed_by_program(self.program())],
            is_always_sealed=self.declared_capabilities.has_shell,
        )
