"""The executor that confines commands, with bubblewrap on Linux and sandbox-exec on macOS."""

import json
import os
import shutil
import subprocess
import sys
from collections.abc import Sequence
from contextlib import AbstractContextManager
from dataclasses import replace
from pathlib import Path

from pytest_autogpt.core.errors import AutogptError
from pytest_autogpt.core.settings import EnvironmentSettings
from pytest_autogpt.runtime.host import LocalExecutor
from pytest_autogpt.runtime.protocol import Access, Finished, Process


class SandboxExecutor:
    confines = True

    def is_chosen(self, settings: EnvironmentSettings) -> bool:
        return settings.sandbox

    def check(self) -> None:
        """Refuse to start, rather than run anything unconfined."""
        if problem := self.problem():
            raise AutogptError(f"{problem}, or run without the sandbox.")

    def problem(self) -> str:
        """Return why the sandbox cannot start here and what to do about it, or "" if it can."""
        tool = "sandbox-exec" if sys.platform == "darwin" else "bwrap"
        if not shutil.which(tool):
            return f"The sandbox needs {tool}, which is not on PATH. Install it (`apt install bubblewrap`)"
        done = subprocess.run(_confined(["true"], Path("/"), Access()), capture_output=True, text=True)
        cure = "Allow unprivileged user namespaces on this machine"
        return f"The sandbox cannot start here: {done.stderr.strip()}\n{cure}" if done.returncode else ""

    def run(self, process: Process) -> Finished:
        return LocalExecutor().run(replace(process, argv=_confined(process.argv, process.cwd, process.access)))

    def in_background(self, process: Process) -> AbstractContextManager[object]:
        """A service is the user's own command, and runs nothing that an agent wrote. So it is not confined."""
        return LocalExecutor().in_background(process)


def refuse_nesting(agent: str, is_sandboxed: bool) -> None:
    """Raise AutogptError if an agent's own sandbox would have to start inside ours, which macOS does not allow."""
    if is_sandboxed and sys.platform == "darwin":
        raise AutogptError(
            f"{agent} has a sandbox of its own, which macOS cannot start inside ours. "
            "Run it without --autogpt-sandbox and `sandbox = true`, or on Linux."
        )


def _confined(argv: Sequence[str], cwd: Path, access: Access) -> list[str]:
    if sys.platform == "darwin":
        return ["sandbox-exec", "-p", seatbelt_profile(access), *argv]
    return [shutil.which("bwrap") or "bwrap", *_mounts(access), "--chdir", str(cwd), "--", *argv]


def _rules(access: Access) -> list[tuple[Path, str]]:
    """Return each path with its kind of access, outermost first, so that later rules override earlier ones."""
    groups = {"readable": access.readable, "writable": access.writable, "hidden": access.hidden}
    rules = {path.resolve(): kind for kind, paths in groups.items() for path in paths if path.exists()}
    return sorted(rules.items(), key=lambda rule: len(rule[0].parts))


def _mounts(access: Access) -> list[str]:
    mounts = ["--ro-bind", "/", "/", "--dev", "/dev", "--proc", "/proc"]
    seals = []
    for path, kind in _rules(access):
        if kind != "hidden":
            mounts += ["--bind" if kind == "writable" else "--ro-bind", str(path), str(path)]
        elif path.is_dir():
            mounts += ["--tmpfs", str(path)]
            seals += ["--remount-ro", str(path)]
        else:
            mounts += ["--ro-bind", "/dev/null", str(path)]
    # Without its own process ids, /proc/PID/root leads out; with root's capabilities, umount does.
    confinement = ["--unshare-pid", "--unshare-ipc", "--cap-drop", "ALL"]
    # Root needs this one to start a sandbox inside ours, as Codex does.
    return [*mounts, *seals, *confinement, *(["--cap-add", "CAP_SETFCAP"] if os.geteuid() == 0 else [])]


def seatbelt_profile(access: Access) -> str:
    actions = {
        "hidden": "deny file-read-data file-write*",
        "readable": "allow file-read-data",
        "writable": "allow file-read-data file-write*",
    }
    lines = ["(version 1)", "(allow default)", "(deny file-write*)", '(allow file-write* (subpath "/dev"))']
    for path, kind in _rules(access):
        lines.append(f"({actions[kind]} (subpath {json.dumps(str(path), ensure_ascii=False)}))")
    return "\n".join(lines)
