"""Setting up what the seal and the agents need on the job's machine."""

import importlib.util
import os
import shutil
import subprocess
import sys
from collections.abc import Collection
from pathlib import Path

from pytest_autogpt.agents.builtin.preset import BuiltinAgent
from pytest_autogpt.agents.registry import PRESETS
from pytest_autogpt.agents.sealed import CliPreset
from pytest_autogpt.cli.action import job
from pytest_autogpt.core.errors import AutogptError


def set_up_seal() -> None:
    """Give a throwaway machine of GitHub's a working bubblewrap. Where that fails, Landlock seals the run."""
    if sys.platform != "linux" or os.environ.get("RUNNER_ENVIRONMENT") != "github-hosted" or not shutil.which("sudo"):
        return
    if not shutil.which("bwrap"):
        _succeeds("sudo", "-n", "apt-get", "update", "-qq")
        _succeeds("sudo", "-n", "apt-get", "install", "-y", "-qq", "bubblewrap")
    if shutil.which("bwrap") and not _succeeds(
        "bwrap", "--ro-bind", "/", "/", "--unshare-user", "--unshare-net", "true"
    ):
        # Since 24.04, Ubuntu lets only some programs make user namespaces.
        _succeeds("sudo", "-n", "sysctl", "-w", "kernel.apparmor_restrict_unprivileged_userns=0")


def install_agents(names: Collection[str]) -> None:
    """Install the newest version of each of these presets that the workflow has not installed itself."""
    presets = [preset for preset in PRESETS if preset.name in names]
    if any(issubclass(preset, BuiltinAgent) for preset in presets) and not importlib.util.find_spec("openai"):
        _install(sys.executable, "-m", "pip", "install", "--quiet", f"{os.environ['GITHUB_ACTION_PATH']}[builtin]")
    packages = {
        preset.PACKAGE for preset in presets if issubclass(preset, CliPreset) and not shutil.which(preset.PROGRAM)
    }
    if packages:
        folder = Path(os.environ["RUNNER_TEMP"], "autogpt-agents")
        _install("npm", "install", "--prefix", str(folder), "--no-audit", "--no-fund", *sorted(packages))
        job.append(job.file_of("GITHUB_PATH"), f"{folder}/node_modules/.bin\n")


def _install(*argv: str) -> None:
    if not (shutil.which(argv[0]) and _succeeds(*argv)):
        raise AutogptError(f"`{' '.join(argv)}` failed. Install the agent in an earlier step of the workflow.")


def _succeeds(*argv: str) -> bool:
    return subprocess.run(argv, stdin=subprocess.DEVNULL, check=False).returncode == 0
