"""Confining a command, with bubblewrap on Linux and sandbox-exec on macOS."""

import json
import os
import shutil
import subprocess
import sys
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

from pytest_autogpt.core.errors import AutogptError


@dataclass(frozen=True, kw_only=True)
class Sandbox:
    """Everything is read-only, but for these paths. Where they nest, the innermost decides."""

    hidden: tuple[Path, ...] = ()
    readable: tuple[Path, ...] = ()
    writable: tuple[Path, ...] = ()

    def allowing(self, *, readable: Iterable[Path] = (), writable: Iterable[Path] = ()) -> Self:
        return replace(self, readable=(*self.readable, *readable), writable=(*self.writable, *writable))

    def wrap(self, argv: Sequence[str], cwd: Path) -> list[str]:
        if sys.platform == "darwin":
            return ["sandbox-exec", "-p", self.seatbelt_profile(), *argv]
        return [shutil.which("bwrap") or "bwrap", *self._mounts(), "--chdir", str(cwd), "--", *argv]

    def _rules(self) -> list[tuple[Path, str]]:
        """Outermost first, so that later rules override earlier ones."""
        groups = {"readable": self.readable, "writable": self.writable, "hidden": self.hidden}
        rules = {path.resolve(): kind for kind, paths in groups.items() for path in paths if path.exists()}
        return sorted(rules.items(), key=lambda rule: len(rule[0].parts))

    def _mounts(self) -> list[str]:
        mounts = ["--ro-bind", "/", "/", "--dev", "/dev", "--proc", "/proc"]
        seals = []
        for path, kind in self._rules():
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

    def seatbelt_profile(self) -> str:
        actions = {
            "hidden": "deny file-read-data file-write*",
            "readable": "allow file-read-data",
            "writable": "allow file-read-data file-write*",
        }
        lines = ["(version 1)", "(allow default)", "(deny file-write*)", '(allow file-write* (subpath "/dev"))']
        for path, kind in self._rules():
            lines.append(f"({actions[kind]} (subpath {json.dumps(str(path), ensure_ascii=False)}))")
        return "\n".join(lines)


def own_python() -> tuple[Path, ...]:
    """What a confined command must read to run on this interpreter, with this package."""
    return Path(sys.prefix), Path(sys.base_prefix), Path(__file__).parents[1]


def check_sandbox() -> None:
    """Refuse, rather than run unconfined."""
    tool = "sandbox-exec" if sys.platform == "darwin" else "bwrap"
    if not shutil.which(tool):
        raise AutogptError(
            f"The sandbox needs {tool}, which is not on PATH. "
            "Install it (`apt install bubblewrap`), or run without the sandbox."
        )
    done = subprocess.run(Sandbox().wrap(["true"], Path("/")), capture_output=True, text=True)
    if done.returncode:
        raise AutogptError(
            f"The sandbox cannot start here: {done.stderr.strip()}\n"
            "Allow unprivileged user namespaces on this machine, or run without the sandbox."
        )
