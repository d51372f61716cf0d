"""What the tests of the seal reach for. Every secret, file and server is made up by the test itself."""

import contextlib
import socket
import sys
import textwrap
import threading
from dataclasses import replace

import pytest

from pytest_autogpt.core.config import Bench, Config
from pytest_autogpt.core.trees import File
from pytest_autogpt.core.workspace import Workspace
from pytest_autogpt.runtime.protocol import Repository
from pytest_autogpt.runtime.registry import open_runtime
from pytest_autogpt.runtime.seal.mechanisms import MECHANISMS
from pytest_autogpt.runtime.seal.routes import relay
from pytest_autogpt.runtime.snapshots import prepare_plain_folder

from support.repo import PLAIN_RUNNER, PLAIN_TESTS

SEALED = {"runtime": "sealed"}
SEALED_TESTS = {**PLAIN_TESTS, **SEALED, "sandbox_readable": [str(PLAIN_RUNNER)]}

not_in_a_container = pytest.mark.parametrize("mechanism", [mechanism.name for mechanism in MECHANISMS], indirect=True)
"""For a test of this machine's toolchains, which a container does not have."""


class Listener(contextlib.AbstractContextManager):
    """A server on loopback, or on a socket's path, that keeps what it is sent and answers with `reply`."""

    def __init__(self, path=None, reply=b"hello"):
        if path:
            self._server = socket.socket(socket.AF_UNIX)
            self._server.bind(str(path))
            self._server.listen()
        else:
            self._server = socket.create_server(("127.0.0.1", 0))
            self.port = self._server.getsockname()[1]
            self.host = f"127.0.0.1:{self.port}"
        self._reply = reply
        self.connections = 0
        threading.Thread(target=self._serve, daemon=True).start()

    def _serve(self):
        with contextlib.suppress(OSError):
            while True:
                client, _ = self._server.accept()
                self.connections += 1
                with contextlib.suppress(OSError), client:
                    client.sendall(self._reply)
                    client.shutdown(socket.SHUT_WR)
                    while client.recv(4096):
                        pass

    def __exit__(self, *_):
        self._server.shutdown(socket.SHUT_RDWR)
        self._server.close()


class Tunnel(contextlib.AbstractContextManager):
    """A user's own proxy, which leads every host to one port on loopback."""

    def __init__(self, port):
        self._port = port
        self._server = socket.create_server(("127.0.0.1", 0))
        self.host = f"127.0.0.1:{self._server.getsockname()[1]}"
        self.hosts = []
        threading.Thread(target=self._accept, daemon=True).start()

    def _accept(self):
        with contextlib.suppress(OSError):
            while True:
                threading.Thread(target=self._serve, args=[self._server.accept()[0]], daemon=True).start()

    def _serve(self, client):
        with contextlib.suppress(OSError), client, socket.create_connection(("127.0.0.1", self._port)) as server:
            start = client.recv(65536)
            self.hosts.append(start.split()[1].removeprefix(b"http://").partition(b"/")[0].decode())
            if start.startswith(b"CONNECT"):
                client.sendall(b"HTTP/1.1 200 OK\r\n\r\n")
            else:
                server.sendall(start)
            relay(client, server)

    def __exit__(self, *_):
        self._server.shutdown(socket.SHUT_RDWR)
        self._server.close()


class Place(contextlib.AbstractContextManager):
    """A snapshot of no task, in which commands are run one after the other."""

    def __init__(self, repository, files=None, *, is_trusted=False, care="usual", **bench):
        self.runtime = open_runtime(Repository(root=repository), Config(bench=Bench(**bench)))
        self.runtime.settle(print)
        self.workspace = Workspace.create()
        tree = {path: File(text.encode()) for path, text in (files or {}).items()}
        prepared = prepare_plain_folder(self.workspace, tree, self.runtime)
        home = replace(prepared.access.home, is_trusted=is_trusted)
        self.prepared = replace(prepared, access=replace(prepared.access, home=home, care=care))

    def run(self, argv, purpose="tests", **changes):
        process = replace(self.prepared.process(purpose, argv, logs="logs", timeout=60), **changes)
        return self.runtime.run(process)

    def sh(self, script, purpose="tests", **changes):
        return self.run(["/bin/sh", "-c", script], purpose, **changes)

    def python(self, code, purpose="tests", **changes):
        return self.run([sys.executable, "-S", "-c", textwrap.dedent(code)], purpose, **changes)

    def succeeds(self, commands, purpose="tests"):
        """Return those of these shell commands that succeed."""
        script = "".join(f"({command}) >/dev/null 2>&1 && echo {number}\n" for number, command in enumerate(commands))
        *numbers, last = self.sh(f"{script}echo all", purpose).output.split()
        assert last == "all"
        return [commands[int(number)] for number in numbers]

    def __exit__(self, *_):
        self.workspace.close()


def connects(host, python=sys.executable):
    """Return a shell command that succeeds if it gets a server's greeting."""
    name, port = host.split(":")
    code = f"import socket; assert socket.create_connection(('{name}', {port}), 5).recv(9)"
    return f'{python} -S -c "{code}"'
