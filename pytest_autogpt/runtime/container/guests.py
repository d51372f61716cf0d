"""Bringing a preset's program from this machine into a container, where it takes the place of nothing."""

import os
import shutil
import sys
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

from pytest_autogpt.runtime.container.image import Image
from pytest_autogpt.runtime.container.mounts import Covers, Mount, mounts_of
from pytest_autogpt.runtime.protocol import Process
from pytest_autogpt.runtime.seal.launch import entry_folder
from pytest_autogpt.runtime.seal.policy import FileRules
from pytest_autogpt.runtime.toolchains import needed_by_program

TOP = Path("/.autogpt")

_SEARCH_TOOL = "rg"
"""opencode would download it for every trial."""


@dataclass(frozen=True, kw_only=True)
class Guest:
    process: Process
    mounts: list[Mount]
    trial_run: list[str]
    """A command that shows whether it can start in the image, or none if it needs none."""


def brought_in(process: Process, image: Image) -> Guest:
    program = Path(process.argv[0])
    if program == Path(sys.executable):
        # It is mounted at its own path, like all else that a command may read.
        trial_run = [str(program), "-E", "-P", "-c", "import ssl, pytest_autogpt.core.config"]
        return Guest(process=process, mounts=[], trial_run=trial_run)
    if program not in process.access.readable:
        return Guest(process=process, mounts=[], trial_run=[])

    real = program.resolve()
    installation = next((folder for folder in reversed(real.parents) if folder.name == "node_modules"), real)
    releases = process.access.releases
    copies = releases.installed_in([installation]) if releases and installation != real else ()
    files = FileRules(readable=[installation], writable=(), hidden=copies)
    mounts = list(mounts_of(files, Covers(entry_folder(process)), TOP / "host"))
    start = [str(TOP / "host" / real.relative_to("/"))]
    if _is_for_node(real):
        # The image's own may be absent, or pinned to a version that is too old.
        mounts += _lent("node", TOP / "node")
        start.insert(0, str(TOP / "node"))
    variables = dict(process.env)
    if _SEARCH_TOOL not in image.programs:
        mounts += _lent(_SEARCH_TOOL, TOP / "bin" / _SEARCH_TOOL)
        variables["PATH"] += f"{os.pathsep}{TOP / 'bin'}"

    on_the_host = set(needed_by_program(program))
    readable = tuple(path for path in process.access.readable if path not in on_the_host)
    access = replace(process.access, readable=readable)
    moved = replace(process, argv=[*start, *process.argv[1:]], env=variables, access=access)
    return Guest(process=moved, mounts=mounts, trial_run=[*start, "--version"])


def _is_for_node(program: Path) -> bool:
    with program.open("rb") as file:
        first_line = file.readline(200)
    return first_line.startswith(b"#!") and b"node" in first_line


def _lent(name: str, target: Path) -> Iterator[Mount]:
    if program := shutil.which(name):
        yield Mount(Path(program).resolve(), target)
