"""Holding a command to its network policy where it has no network of its own."""

import contextlib
import errno
import os
import socket
from functools import cached_property
from pathlib import Path

from pytest_autogpt.core.hosts import ANY_HOST, Address
from pytest_autogpt.runtime import ports
from pytest_autogpt.runtime.seal import seccomp
from pytest_autogpt.runtime.seal.gateway import Gateway
from pytest_autogpt.runtime.seal.policy import FileRules

_DNS_PORT = 53


class Guard:
    """Lets a command reach its own sockets, the proxy and the allowed servers. All else fails as in a namespace."""

    def __init__(self, gateway: Gateway, files: FileRules, proxy_port: int, *, allows_abstract_sockets: bool) -> None:
        self.has_bound_a_fixed_port = False
        self._gateway = gateway
        self._files = files
        self._proxy = Address("127.0.0.1", proxy_port)
        self._allows_abstract_sockets = allows_abstract_sockets
        self._own_sockets: set[int] = set()

    def __call__(self, call: seccomp.Call) -> int:
        try:
            self._own_sockets.add(os.stat(call.socket_path).st_ino)
            errors = [self._error_for(sockaddr, call) for sockaddr in call.addresses()]
        except FileNotFoundError:
            return errno.EBADF
        except (OSError, OverflowError):
            return errno.EACCES
        return next(filter(None, errors), 0)

    def _error_for(self, sockaddr: bytes, call: seccomp.Call) -> int:
        family = seccomp.family_of(sockaddr)
        address = seccomp.internet_address(sockaddr)
        if call.name == "bind":
            if address and address.port:
                self.has_bound_a_fixed_port = True
            return 0
        if address:
            return self._error_for_address(address, call)
        if family == socket.AF_UNIX:
            return self._error_for_path(sockaddr[2:110].partition(b"\0")[0], call)
        is_disconnecting = family == socket.AF_UNSPEC and call.name == "connect"
        if is_disconnecting or family == socket.AF_NETLINK:
            return 0
        return errno.EAFNOSUPPORT

    def _error_for_path(self, name: bytes, call: seccomp.Call) -> int:
        if not name:
            return 0 if self._allows_abstract_sockets else errno.ECONNREFUSED
        path = os.fsdecode(name)
        for own in ("/proc/self/", "/proc/thread-self/"):
            path = path.replace(own, f"/proc/{call.pid}/")
        real = Path(os.path.realpath(os.path.join(f"/proc/{call.pid}/cwd", path)))
        if self._files.kind_at(real) == "hidden":
            return errno.ENOENT
        return 0

    def _error_for_address(self, address: Address, call: seccomp.Call) -> int:
        if address == self._proxy:
            return 0
        if address.port == _DNS_PORT and not self._is_allowed(address):
            return 0 if self._needs_names and address.name in self._name_servers else errno.ENETUNREACH
        is_local = _is_local(address)
        owners = set()
        if is_local:
            owners = ports.sockets_by_port(tcp=call.is_tcp).get(address.port, set())
        if owners and owners <= self._own_sockets:
            return 0
        if self._is_allowed(address):
            if call.is_tcp:
                self._gateway.record("reached", address)
            return 0
        if is_local and not owners:
            return errno.ECONNREFUSED if call.is_tcp else 0
        if call.is_tcp:
            self._gateway.record("refused", address)
        return errno.ECONNREFUSED if is_local else errno.ENETUNREACH

    def _is_allowed(self, address: Address) -> bool:
        network = self._gateway.network
        if address.is_loopback or Address(ANY_HOST, 0) in network.hosts:
            return network.allows(address)
        for server in network.servers():
            if server.port == address.port and not server.is_loopback:
                with contextlib.suppress(OSError):
                    if address.name in {place[4][0] for place in socket.getaddrinfo(server.name, server.port)}:
                        return True
        return False

    @cached_property
    def _needs_names(self) -> bool:
        """Whether the command has to find a server's address for itself. The proxy does that for the others."""
        return any(not (server.ip or server.is_loopback) for server in self._gateway.network.servers())

    @cached_property
    def _name_servers(self) -> set[str]:
        lines = [line.split() for line in Path("/etc/resolv.conf").read_text(errors="replace").splitlines()]
        return {words[1] for words in lines if len(words) > 1 and words[0] == "nameserver"}


def _is_local(address: Address) -> bool:
    """Return whether it is an address of this machine's. Only those can be bound."""
    if address.is_loopback:
        return True
    if not address.ip or address.ip.is_multicast or address.name.endswith(".255"):
        return False
    family = socket.AF_INET6 if address.ip.version == 6 else socket.AF_INET
    with contextlib.suppress(OSError), socket.socket(family, socket.SOCK_DGRAM) as probe:
        probe.bind((address.name, 0))
        return True
    return False
