"""The seal as Linux namespaces, which bubblewrap makes: files, processes and a loopback of the command's own."""

import os
import shutil
import sys
from dataclasses import replace
from pathlib import Path

from pytest_autogpt.runtime.protocol import Finished, Process
from pytest_autogpt.runtime.seal import launch
from pytest_autogpt.runtime.seal.gateway import Gateway
from pytest_autogpt.runtime.seal.loopback import HOSTS_FILE, plan_launch
from pytest_autogpt.runtime.seal.policy import ROOT, FileRules, Policy


class Bubblewrap:
    name = "bubblewrap"

    def problem(self) -> str:
        if shutil.which("bwrap"):
            return ""
        return "it is not installed. Run `apt install bubblewrap`, or the like."

    def gaps(self) -> list[str]:
        return []

    def run(self, process: Process, policy: Policy) -> Finished:
        folder = launch.entry_folder(process)
        with Gateway(self.name, policy.network, process.logs) as gateway:
            plan, hosts = plan_launch(policy, gateway, folder)
            own_files = {path: path for path in (launch.ENTRY, folder)}
            if hosts:
                own_files[HOSTS_FILE.resolve()] = hosts
            wrapper = [shutil.which("bwrap") or "bwrap", *_namespaces(policy), *_mounts(policy.files, own_files), "--"]
            finished = launch.run(process, replace(plan, wrapper=wrapper), gateway)
        return replace(finished, may_collide=policy.network is None)


def _namespaces(policy: Policy) -> list[str]:
    # Without its own process ids, /proc/PID/root leads out; with all of root's capabilities, umount does.
    options = ["--unshare-pid", "--unshare-ipc", "--cap-drop", "ALL"]
    if os.geteuid() == 0:
        for name in launch.CAPABILITIES:
            options += ["--cap-add", f"CAP_{name}"]
    if policy.network:
        options.append("--unshare-net")
    return options


def _mounts(files: FileRules, own_files: dict[Path, Path]) -> list[str]:
    """`own_files` are read-only whatever the rules say. Each comes from the file that it is mapped to."""
    rules = dict(files.rules)
    everything = rules.pop(ROOT, "hidden")
    if everything == "writable":
        options = ["--dev-bind", "/", "/", "--proc", "/proc"]
    elif everything == "readable":
        options = ["--ro-bind", "/", "/", "--dev", "/dev", "--proc", "/proc"]
    else:
        options = ["--dev", "/dev", "--proc", "/proc"]
        for folder in ("/tmp", "/var/tmp"):
            options += ["--perms", "1777", "--dir", folder]
    last = []
    for path, kind in rules.items():
        if kind == "writable":
            options += ["--dev-bind" if path.is_relative_to("/dev") else "--bind", str(path), str(path)]
        elif kind == "readable":
            options += ["--ro-bind", str(path), str(path)]
        elif path.is_dir():
            options += ["--tmpfs", str(path)]
            last += ["--remount-ro", str(path)]
        else:
            options += ["--ro-bind", "/dev/null", str(path)]
    needed = {
        path: path
        for path in (Path(sys.base_prefix, "lib").resolve(), launch.PYTHON)
        if files.kind_at(path) == "hidden"
    }
    for target, source in (needed | own_files).items():
        options += ["--ro-bind", str(source), str(target)]
    for link, text in files.links.items():
        if files.kind_at(link) == "hidden":
            options += ["--symlink", text, str(link)]
    return [*options, *last, "--chdir", "/"]
