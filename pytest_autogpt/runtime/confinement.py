"""Holding a command to an `Access`, with bubblewrap on Linux and sandbox-exec on macOS."""

import json
import os
import shutil
import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path

from pytest_autogpt.core.errors import AutogptError
from pytest_autogpt.runtime.protocol import Access


def confinement_problem() -> str:
    """Return why the sandbox cannot start here and what to do about it, or "" if it can."""
    tool = "sandbox-exec" if sys.platform == "darwin" else "bwrap"
    if not shutil.which(tool):
        return f"The sandbox needs {tool}, which is not on PATH. Install it (`apt install bubblewrap`)"
    trial = subprocess.run(confined(["true"], Path("/"), Access()), capture_output=True, text=True)
    if trial.returncode:
        return (
            f"The sandbox cannot start here: {trial.stderr.strip()}\nAllow unprivileged user namespaces on this machine"
        )
    return ""


def refuse_nesting(agent: str, is_sandboxed: bool) -> None:
    """Raise AutogptError if an agent's own sandbox would have to start inside ours, which macOS does not allow."""
    if is_sandboxed and sys.platform == "darwin":
        raise AutogptError(
            f"{agent} has a sandbox of its own, which macOS cannot start inside ours. "
            "Run it without --autogpt-sandbox and `sandbox = true`, or on Linux."
        )


def confined(argv: Sequence[str], cwd: Path, access: Access) -> list[str]:
    """Return the command line that runs `argv` in the sandbox."""
    if sys.platform == "darwin":
        return ["sandbox-exec", "-p", seatbelt_profile(access), *argv]
    bubblewrap = shutil.which("bwrap") or "bwrap"
    return [bubblewrap, *_bubblewrap_options(access), "--chdir", str(cwd), "--", *argv]


def seatbelt_profile(access: Access) -> str:
    actions = {
        "hidden": "deny file-read-data file-write*",
        "readable": "allow file-read-data",
        "writable": "allow file-read-data file-write*",
    }
    lines = ["(version 1)", "(allow default)", "(deny file-write*)", '(allow file-write* (subpath "/dev"))']
    for path, kind in _rules(access):
        quoted = json.dumps(str(path), ensure_ascii=False)
        lines.append(f"({actions[kind]} (subpath {quoted}))")
    return "\n".join(lines)


def _bubblewrap_options(access: Access) -> list[str]:
    mounts = ["--ro-bind", "/", "/", "--dev", "/dev", "--proc", "/proc"]
    remounts = []
    for path, kind in _rules(access):
        if kind == "writable":
            mounts += ["--bind", str(path), str(path)]
        elif kind == "readable":
            mounts += ["--ro-bind", str(path), str(path)]
        elif path.is_dir():
            mounts += ["--tmpfs", str(path)]
            remounts += ["--remount-ro", str(path)]
        else:
            mounts += ["--ro-bind", "/dev/null", str(path)]
    # Without its own process ids, /proc/PID/root leads out; with root's capabilities, umount does.
    options = [*mounts, *remounts, "--unshare-pid", "--unshare-ipc", "--cap-drop", "ALL"]
    if os.geteuid() == 0:
        # Root needs this one to start a sandbox inside ours, as Codex does.
        options += ["--cap-add", "CAP_SETFCAP"]
    return options


def _rules(access: Access) -> list[tuple[Path, str]]:
    """Return each path with its kind of access, outermost first, so that later rules override earlier ones."""
    groups = {"readable": access.readable, "writable": access.writable, "hidden": access.hidden}
    rules = {path.resolve(): kind for kind, paths in groups.items() for path in paths if path.exists()}
    return sorted(rules.items(), key=lambda rule: len(rule[0].parts))
