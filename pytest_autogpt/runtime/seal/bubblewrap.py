"""The seal as Linux namespaces, which bubblewrap makes: files, processes and a loopback of the command's own."""

import contextlib
import ipaddress
import os
import shutil
import socket
import sys
import time
from dataclasses import replace
from pathlib import Path

from pytest_autogpt.core.hosts import ANY_HOST, Address
from pytest_autogpt.runtime import ports
from pytest_autogpt.runtime.protocol import Finished, Process
from pytest_autogpt.runtime.seal import launch, seccomp
from pytest_autogpt.runtime.seal.gateway import Gateway
from pytest_autogpt.runtime.seal.launch import Launch, Listener
from pytest_autogpt.runtime.seal.policy import ROOT, FileRules, Network, Policy

PROXY_PORT = 61999
"""It lies above the ports that Linux hands out."""

_FIRST_ALIAS = ipaddress.IPv4Address("127.77.0.1")
_DNS_PORT = 53
_PORTS_HOLD_S = 1
_HOSTS_FILE = Path("/etc/hosts")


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
            plan = Launch(variables=policy.variables_with_proxy(PROXY_PORT))
            own_files = {path: path for path in (launch.ENTRY, folder)}
            if policy.network:
                listeners, aliases = _listeners(policy.network, gateway)
                plan = replace(plan, listeners=listeners)
                if policy.network.is_watched:
                    plan = replace(plan, filter=seccomp.watching_filter(), judge=_Recorder(gateway, listeners))
                if _HOSTS_FILE.exists():
                    own_files[_HOSTS_FILE.resolve()] = _write_hosts(folder / "hosts", aliases)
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


def _listeners(network: Network, gateway: Gateway) -> tuple[list[Listener], dict[str, str]]:
    """Return what stands for the allowed servers on the command's loopback, and the address there of each name."""
    servers = network.servers()
    if any(not host.port and (host.name == ANY_HOST or host.is_localhost) for host in network.hosts):
        servers += [Address("127.0.0.1", port) for port in sorted(ports.listening_ports())]
    listeners = [Listener("127.0.0.1", PROXY_PORT, gateway.serve_proxy)]
    aliases: dict[str, str] = {}
    for server in dict.fromkeys(servers):
        if server.is_localhost:
            names = ["127.0.0.1", "::1"]
        elif server.ip:
            names = [server.name]
        else:
            names = [aliases.setdefault(server.name, str(_FIRST_ALIAS + len(aliases)))]
        listeners += [Listener(name, server.port, gateway.forwarding_to(server)) for name in names]
    return listeners, aliases


def _write_hosts(file: Path, aliases: dict[str, str]) -> Path:
    lines = [f"{address} {name}" for name, address in aliases.items()]
    for line in _HOSTS_FILE.read_text(errors="replace").splitlines():
        address, *names = line.partition("#")[0].split() or [""]
        if Address(address, 0).is_loopback:
            lines.append(" ".join([address, *(name for name in names if name not in aliases)]))
    lines.append(f"127.0.0.1 {socket.gethostname()}")
    file.write_text("\n".join(lines) + "\n")
    return file


class _Recorder:
    """Notes the connections that fail only because the command has a network of its own. It lets every call go on."""

    def __init__(self, gateway: Gateway, listeners: list[Listener]) -> None:
        self._gateway = gateway
        self._served = {listener.port for listener in listeners}
        self._outside: set[int] = set()
        self._read_at = -float("inf")

    def __call__(self, call: seccomp.Call) -> int:
        with contextlib.suppress(OSError, OverflowError):
            for address in map(seccomp.internet_address, call.addresses()):
                if address and self._is_refused(address, call):
                    self._gateway.record("refused", address)
        return 0

    def _is_refused(self, address: Address, call: seccomp.Call) -> bool:
        if address.port == _DNS_PORT or not call.is_tcp:
            return False
        if not address.is_loopback:
            return True
        if address.port in self._served or address.port not in self._ports_outside():
            return False
        return address.port not in ports.sockets_by_port(tcp=True, seen_by=call.pid)

    def _ports_outside(self) -> set[int]:
        if time.monotonic() - self._read_at > _PORTS_HOLD_S:
            self._outside = ports.listening_ports()
            self._read_at = time.monotonic()
        return self._outside
