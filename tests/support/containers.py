"""What the tests with real Podman share. tests/containers/with-podman provides the engine and its image."""

import os
import subprocess
from pathlib import Path

from pytest_autogpt.agents.base import Capabilities, Command, Preset

BASE = "localhost/base:1"
BASE_ARCHIVE = Path(__file__).parents[2] / ".tools/containers/base.tar"


def podman(*args, **options):
    return subprocess.run(["podman", *map(str, args)], capture_output=True, text=True, check=True, **options).stdout


def dockerfile(*steps):
    return "\n".join([f"FROM {BASE}", *steps, ""])


def containers():
    return podman("ps", "--all", "--quiet").split()


def put_before_podman(folder, monkeypatch, script):
    """Have a shell script run before each command of Podman's. It may change the arguments."""
    real = subprocess.check_output(["which", "podman"], text=True).strip()
    (folder / "bin").mkdir()
    (folder / "bin/podman").write_text(f'#!/bin/bash\n{script}\nexec {real} "$@"\n')
    (folder / "bin/podman").chmod(0o755)
    monkeypatch.setenv("PATH", f"{folder}/bin:{os.environ['PATH']}")


class Inside(Preset):
    """A scripted preset, which runs a shell script in the container."""

    name = "inside"
    declared_capabilities = Capabilities(runs_tests=True, output_files=())

    def __init__(self, script):
        super().__init__()
        self._script = script

    def command(self, job):
        return Command(argv=["sh", "-c", self._script], is_preset=True)


def transcript(run):
    [result] = run.result.results
    return Path(result.files["transcript"]).read_text()
