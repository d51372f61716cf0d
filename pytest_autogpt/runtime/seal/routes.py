"""Connecting to a host that a sealed command asked for, through the user's own proxy if they have one."""

import base64
import contextlib
import socket
import threading
import urllib.request
from collections.abc import Callable, Iterator
from urllib.parse import SplitResult, unquote, urlsplit

from pytest_autogpt.core.hosts import Address
from pytest_autogpt.runtime.seal.policy import Network

CONNECT_TIMEOUT_S = 30
CHUNK = 1 << 16

_LONGEST_ANSWER = 16_384

Tracker = Callable[[socket.socket], contextlib.AbstractContextManager[socket.socket]]


class Routes:
    """`admits` says whether a host may be reached. `tracked` closes a connection, at the latest with its command."""

    def __init__(self, network: Network, admits: Callable[[Address], bool], tracked: Tracker) -> None:
        self.admits = admits
        self._network = network
        self._tracked = tracked

    def upstream(self, address: Address, scheme: str) -> SplitResult | None:
        """Return the user's proxy for this host, if there is one."""
        proxies = dict(self._network.upstream)
        url = proxies.get(scheme) or proxies.get("all")
        if not url or address.is_loopback:
            return None
        if urllib.request.proxy_bypass_environment(str(address), proxies):  # type: ignore[attr-defined]
            return None
        return urlsplit(url if "://" in url else f"http://{url}")

    def direct(self, address: Address) -> contextlib.AbstractContextManager[socket.socket]:
        """Connect to the addresses that were checked, so that a name cannot change its meaning in between."""
        name = "localhost" if address.is_localhost else address.name
        places = [str(place[4][0]) for place in socket.getaddrinfo(name, address.port, type=socket.SOCK_STREAM)]
        if not (self._network.names(address) or address.is_loopback):
            # Anyone who owns a name under a wildcard can point it at this machine.
            places = [place for place in places if not _is_this_machine(Address(place, address.port))]
        error = OSError(f"{address.name} leads to this machine")
        for place in places:
            try:
                return self._connected(place, address.port)
            except OSError as failure:
                error = failure
        raise error

    @contextlib.contextmanager
    def to_proxy(self, upstream: SplitResult) -> Iterator[socket.socket]:
        if upstream.scheme != "http":
            raise OSError(f"your proxy is a {upstream.scheme} one, and the seal can use only an http:// one")
        with self._connected(upstream.hostname or "", upstream.port or 80) as server:
            yield server

    @contextlib.contextmanager
    def tunnel(self, address: Address) -> Iterator[socket.socket]:
        upstream = self.upstream(address, "https")
        if upstream is None:
            with self.direct(address) as server:
                yield server
            return
        lines = [f"CONNECT {address} HTTP/1.1", f"Host: {address}"]
        lines += [f"{name}: {value}" for name, value in login_for(upstream)]
        with self.to_proxy(upstream) as server:
            server.sendall("\r\n".join([*lines, "", ""]).encode())
            answer = b""
            # A byte at a time, since what follows belongs to the tunnel.
            while not answer.endswith(b"\r\n\r\n") and len(answer) < _LONGEST_ANSWER and (byte := server.recv(1)):
                answer += byte
            status = answer.partition(b"\r\n")[0].decode(errors="replace")
            if status.split()[1:2] != ["200"]:
                raise OSError(f"your proxy answered {status!r}")
            yield server

    def _connected(self, name: str, port: int) -> contextlib.AbstractContextManager[socket.socket]:
        server = socket.create_connection((name, port), CONNECT_TIMEOUT_S)
        server.settimeout(None)
        server.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        return self._tracked(server)


def login_for(upstream: SplitResult) -> list[tuple[str, str]]:
    """Return the header that logs in to the user's proxy, if its address has a login."""
    if upstream.username is None:
        return []
    login = f"{unquote(upstream.username)}:{unquote(upstream.password or '')}"
    return [("Proxy-Authorization", f"Basic {base64.b64encode(login.encode()).decode()}")]


def copy(source: socket.socket, target: socket.socket) -> None:
    """Pass on all that `source` sends, and then its end."""
    with contextlib.suppress(OSError):
        while data := source.recv(CHUNK):
            target.sendall(data)
    with contextlib.suppress(OSError):
        target.shutdown(socket.SHUT_WR)


@contextlib.contextmanager
def answering(server: socket.socket, client: socket.socket) -> Iterator[None]:
    """Pass on all that `server` sends, while the block sends to it. Then wait for the end of that."""
    thread = threading.Thread(target=copy, args=[server, client], daemon=True)
    thread.start()
    yield
    thread.join()


def relay(client: socket.socket, server: socket.socket) -> None:
    with answering(server, client):
        copy(client, server)


def _is_this_machine(address: Address) -> bool:
    return address.is_loopback or bool(address.ip and address.ip.is_link_local)
