"""What the presets share whose programs have a shell. Each runs in the seal, with no sandbox of its own."""

import re
import shutil
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import ClassVar

from pytest_autogpt.agents import installed
from pytest_autogpt.agents.add_ons import hook_log, settings
from pytest_autogpt.agents.add_ons.on_disk import declaring_files, describe_stripped, replace_file
from pytest_autogpt.agents.add_ons.settings import Settings
from pytest_autogpt.agents.add_ons.uses import Sign, signs_in_steps
from pytest_autogpt.agents.base import Command, Job, Output, Preset
from pytest_autogpt.agents.reach import Reach
from pytest_autogpt.core.errors import AutogptError
from pytest_autogpt.core.records import Snapshot
from pytest_autogpt.core.trees import File
from pytest_autogpt.core.work import Step
from pytest_autogpt.runtime.toolchains import needed_by_program

CONFINEMENT = (
    "It has a shell, inside the seal: it writes only to the trial's folder, has none of your files or variables but "
    "its own login, and reaches only its provider, the services and agent_hosts."
)

_VERSION_NUMBER = re.compile(r"\d+\.\d+[\w.+-]*\w")


class CliPreset(Preset):
    """A preset whose program is `PROGRAM`, from the npm package `PACKAGE`."""

    PROGRAM: ClassVar[str]
    PACKAGE: ClassVar[str]
    NEEDED_FLAGS: ClassVar[Sequence[str]]
    HELP: ClassVar[Sequence[str]] = ("--help",)
    SERVER_TOOLS: ClassVar[str]
    """How the names of an MCP server's tools begin, with {} for the server's."""

    @classmethod
    def has_working_shell(cls) -> bool:
        """Return whether it has a shell, and seems able to run here. No agent is started to find out."""
        if not (cls.declared_capabilities.has_shell and shutil.which(cls.PROGRAM)):
            return False
        return not _why_no_seal()

    def check(self) -> None:
        installed.require_flags(self.program(), self.HELP, self.NEEDED_FLAGS, self.PACKAGE)
        if self.declared_capabilities.has_shell and (problem := _why_no_seal()):
            raise AutogptError(f"{self.name} has a shell, so it runs only inside the seal. {problem}")

    def prepare(self, snapshot: Snapshot) -> list[str]:
        notes = []
        for path, file in declaring_files(snapshot.path).items():
            if settings.is_settings(path) and self.reads(path):
                confined, stripped = self.confine(path, file)
                logged = hook_log.with_logged_hooks(path, settings.read(path, confined))
                replace_file(snapshot.path / path, file, settings.rewritten(path, confined, logged))
                notes += describe_stripped(path, stripped)
        return notes

    def confine(self, path: str, file: File) -> tuple[File, list[str]]:
        if not settings.is_settings(path):
            return file, []
        try:
            given = settings.parse(path, file)
        except (ValueError, RecursionError):
            # The agent might make sense of it, and with it of a provider.
            no_settings = b"" if path.endswith(".toml") else b"{}\n"
            return replace(file, data=no_settings), []
        kept = self.kept_settings(path, given)
        return settings.rewritten(path, file, kept), settings.missing_keys(given, kept)

    def kept_settings(self, path: str, given: Settings) -> Settings:
        """Return those of a project's settings that neither choose a provider nor give it the web."""
        return given

    def signs_of_add_ons(self, output: Output, steps: Sequence[Step]) -> Iterator[Sign]:
        yield from signs_in_steps(steps, output.add_ons, self.SERVER_TOOLS)
        yield from hook_log.logged_signs(output.scratch, output.add_ons)

    def program(self) -> Path:
        return installed.find_program(self.PROGRAM, self.PACKAGE)

    def installed_version(self) -> str:
        printed = installed.printed_by(self.program(), "--version")
        number = _VERSION_NUMBER.search(printed)
        return number[0] if number else printed

    def sealed(self, job: Job, arguments: Sequence[str], reach: Reach) -> Command:
        """Return the command that gives the program its prompt on standard input."""
        reach.set({hook_log.VARIABLE: str(job.scratch / hook_log.FILE)})
        command = reach.command([str(self.program()), *arguments], stdin=job.prompt)
        return replace(
            command,
            readable=[*command.readable, *needed_by_program(self.program())],
            is_always_sealed=self.declared_capabilities.has_shell,
        )


def _why_no_seal() -> str:
    """Return why this machine cannot seal a command, or nothing if it can."""
    # Mining and reports ask a preset only which files it reads, and should not wait for this import.
    from pytest_autogpt.runtime.seal.mechanisms import NoSealError, mechanism_in_force

    try:
        mechanism_in_force()
    except NoSealError as error:
        return str(error)
    return ""
