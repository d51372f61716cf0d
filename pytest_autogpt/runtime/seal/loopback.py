"""A command's own network, which has only a loopback. The proxy and the allowed servers are brought there."""

import contextlib
import ipaddress
import socket
import time
from dataclasses import replace
from pathlib import Path

from pytest_autogpt.core.hosts import ANY_HOST, Address
from pytest_autogpt.runtime import ports
from pytest_autogpt.runtime.seal import seccomp
from pytest_autogpt.runtime.seal.gateway import Gateway
from pytest_autogpt.runtime.seal.launch import Launch, Listener
from pytest_autogpt.runtime.seal.policy import Network, Policy

PROXY_PORT = 61999
"""It lies above the ports that Linux hands out."""
HOSTS_FILE = Path("/etc/hosts")

_FIRST_ALIAS = ipaddress.IPv4Address("127.77.0.1")
_DNS_PORT = 53
_PORTS_HOLD_S = 1


def plan_launch(policy: Policy, gateway: Gateway, folder: Path) -> tuple[Launch, Path | None]:
    """Return a launch that serves the command's network, and a file in `folder` that is to be its ``/etc/hosts``."""
    plan = Launch(variables=policy.variables_with_proxy(PROXY_PORT))
    if not policy.network:
        return plan, None
    listeners, aliases = _listeners(policy.network, gateway)
    plan = replace(plan, listeners=listeners)
    if policy.network.is_watched:
        plan = replace(plan, filter=seccomp.watching_filter(), judge=_Recorder(gateway, listeners))
    if not HOSTS_FILE.exists():
        return plan, None
    return plan, _write_hosts(folder / "hosts", aliases)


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
    for line in HOSTS_FILE.read_text(errors="replace").splitlines():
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
