"""A sealed command's way out. It lives in threads of this process, so nothing of it outlives a kill."""

import contextlib
import socket
import threading
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Self

from pytest_autogpt.core.hosts import Address
from pytest_autogpt.runtime.seal import proxy
from pytest_autogpt.runtime.seal.policy import Network
from pytest_autogpt.runtime.seal.routes import Routes, relay
from pytest_autogpt.runtime.supervised import SEAL_FILE

MOST_RECORDS = 200


class Gateway:
    """Serves one command, and records beside its logs which hosts it reached and which were refused."""

    def __init__(self, mechanism: str, network: Network | None, logs: Path) -> None:
        self.network = network or Network()
        self._routes = Routes(self.network, self.admits, self._closing_at_the_end)
        self._file = logs / SEAL_FILE
        self._records: set[str] = set()
        self._sockets: set[socket.socket] = set()
        self._is_closed = False
        self._lock = threading.Lock()
        logs.mkdir(parents=True, exist_ok=True)
        self._file.write_text(f"seal {mechanism}\n")

    def admits(self, address: Address) -> bool:
        is_allowed = self.network.allows(address)
        self.record("reached" if is_allowed else "refused", address)
        return is_allowed

    def record(self, outcome: str, address: Address) -> None:
        line = f"{outcome} {address}\n"
        with self._lock:
            if not self._is_closed and line not in self._records and len(self._records) < MOST_RECORDS:
                self._records.add(line)
                with self._file.open("a") as file:
                    file.write(line)

    def record_fault(self, fault: str) -> None:
        with self._lock, self._file.open("a") as file:
            file.write(f"fault {fault}\n")

    def serve_proxy(self, client: socket.socket) -> None:
        proxy.serve(client, self._routes)

    def forwarding_to(self, address: Address) -> Callable[[socket.socket], None]:
        return partial(self._forward, address)

    def open_proxy(self) -> int:
        """Serve the proxy on this machine's own loopback, and return its port."""
        listener = socket.create_server(("127.0.0.1", 0))
        self.accept_on(listener, self.serve_proxy)
        return int(listener.getsockname()[1])

    def accept_on(self, listener: socket.socket, serve: Callable[[socket.socket], None]) -> None:
        def serve_one(client: socket.socket) -> None:
            with contextlib.suppress(OSError), self._closing_at_the_end(client):
                client.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                serve(client)

        def accept_all() -> None:
            with contextlib.suppress(OSError), self._closing_at_the_end(listener):
                while True:
                    threading.Thread(target=serve_one, args=[listener.accept()[0]], daemon=True).start()

        threading.Thread(target=accept_all, daemon=True).start()

    def _forward(self, address: Address, client: socket.socket) -> None:
        self.record("reached", address)
        with self._routes.direct(address) as server:
            relay(client, server)

    @contextlib.contextmanager
    def _closing_at_the_end(self, connection: socket.socket) -> Iterator[socket.socket]:
        with connection:
            with self._lock:
                if self._is_closed:
                    raise ConnectionAbortedError("the command has ended")
                self._sockets.add(connection)
            try:
                yield connection
            finally:
                with self._lock:
                    self._sockets.discard(connection)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        with self._lock:
            self._is_closed = True
            for connection in self._sockets:
                try:
                    # This wakes the thread that waits on it, which then closes it.
                    connection.shutdown(socket.SHUT_RDWR)
                except OSError:
                    # On macOS, only this wakes a listener.
                    connection.close()
