"""Starting a sealed command on Linux through `entry`, and serving it while it runs."""

import contextlib
import marshal
import os
import socket
import sys
import threading
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from pytest_autogpt.core.errors import AutogptError
from pytest_autogpt.runtime import supervised, supervisor
from pytest_autogpt.runtime.logs import decisive_line
from pytest_autogpt.runtime.protocol import Finished, Process
from pytest_autogpt.runtime.seal.gateway import Gateway
from pytest_autogpt.runtime.seal.seccomp import Filter, Judge, answer_calls

CAPABILITIES = {
    "CHOWN": 0,
    "DAC_OVERRIDE": 1,
    "FOWNER": 3,
    "FSETID": 4,
    "KILL": 5,
    "SETGID": 6,
    "SETUID": 7,
    "NET_BIND_SERVICE": 10,
    "SETFCAP": 31,
}
"""What root keeps of its privileges, so that tests behave as they do outside. None of these opens the seal."""

ENTRY = Path(__file__).with_name("entry.py")
PYTHON = Path(os.path.realpath(getattr(sys, "_base_executable", sys.executable)))

_MORE_MEMORY = "Give the engine more memory, or run fewer workers."
_OUT_OF_MEMORY = f"The container ran out of memory. {_MORE_MEMORY}"
_KILLED = (
    f"The container was stopped from outside, by a person, the engine or a lack of memory. Run again. {_MORE_MEMORY}"
)


@dataclass(frozen=True)
class Listener:
    """An address on the command's own loopback, and what serves the connections to it."""

    name: str
    port: int
    serve: Callable[[socket.socket], None]


@dataclass(frozen=True, kw_only=True)
class Launch:
    variables: dict[str, str]
    wrapper: Sequence[str] = ()
    """The command line that the entry program's own follows."""
    python: Path = PYTHON
    entry: Path = ENTRY
    is_container: bool = False
    """Whether the wrapper is a container engine, and the entry program the container's first process."""
    listeners: Sequence[Listener] = ()
    ruleset: int | None = None
    filter: Filter | None = None
    judge: Judge | None = None


def entry_folder(process: Process) -> Path:
    """Return the folder that the entry program must be able to read."""
    folder = process.logs / "entry"
    folder.mkdir(parents=True, exist_ok=True)
    return folder


def run(process: Process, launch: Launch, gateway: Gateway) -> Finished:
    folder = entry_folder(process)
    orders = {
        "argv": [str(word) for word in process.argv],
        "variables": launch.variables | {"PWD": str(process.cwd)},
        "inherited": [] if launch.is_container else [supervisor.MARKER],
        "is_init": launch.is_container,
        "listeners": [(listener.name, listener.port) for listener in launch.listeners],
        "capabilities": sum(1 << bit for bit in CAPABILITIES.values()),
        "landlock": launch.ruleset is not None,
        "filter": launch.filter and tuple(launch.filter),
    }
    (folder / "orders").write_bytes(marshal.dumps(orders, 4))
    argv = [*launch.wrapper, str(launch.python), "-I", "-S", str(launch.entry), str(folder)]
    with _listening_in(folder) as server:
        handshake = _Handshake(server, launch, gateway)
        try:
            finished = supervised.run(replace(process, argv=argv, env=_variables_for_wrapper(launch)))
        finally:
            handshake.end()
            (folder / "orders").unlink()
    # An engine that hangs has run nothing, so the time that it took is not the command's.
    if finished.timed_out and (handshake.is_sealed or not launch.is_container):
        return finished
    if handshake.is_sealed and not handshake.failure:
        if launch.is_container and handshake.ending != "ended":
            fault = _OUT_OF_MEMORY if handshake.ending else _KILLED
            gateway.record_fault(fault)
            return replace(finished, fault=fault)
        return finished
    # It must not pass for a finished run, also after a kill.
    (process.logs / supervised.STATUS_FILE).unlink()
    if handshake.failure:
        raise AutogptError(f"cannot start {process.argv[0]}: {handshake.failure}")
    what = "container" if launch.is_container else "seal"
    raise AutogptError(f"The {what} did not start: {decisive_line(finished.output)}")


def _variables_for_wrapper(launch: Launch) -> dict[str, str]:
    """No variable of the command's may act on the programs that seal it. An engine finds its settings by the user's."""
    if launch.is_container:
        return dict(os.environ)
    return {name: os.environ[name] for name in ("LD_LIBRARY_PATH", "LANG", "LC_ALL", "LC_CTYPE") if name in os.environ}


def _listening_in(folder: Path) -> socket.socket:
    (folder / "socket").unlink(missing_ok=True)
    server = socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET)
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        # The folder's own path may be too long for a socket.
        server.bind(f"/proc/self/fd/{descriptor}/socket")
    finally:
        os.close(descriptor)
    server.listen()
    return server


class _Handshake:
    """Our side of the entry program's socket. Only the first to connect is heard, which is before the command runs."""

    def __init__(self, server: socket.socket, launch: Launch, gateway: Gateway) -> None:
        self.is_sealed = False
        self.failure = ""
        self.ending = ""
        self._channel: socket.socket | None = None
        self._server = server
        self._launch = launch
        self._gateway = gateway
        self._thread = threading.Thread(target=self._talk, daemon=True)
        self._thread.start()

    def end(self) -> None:
        self._server.shutdown(socket.SHUT_RDWR)
        if self._channel:
            # What has been sent can still be read.
            with contextlib.suppress(OSError):
                self._channel.shutdown(socket.SHUT_RDWR)
        self._thread.join()

    def _talk(self) -> None:
        with contextlib.suppress(OSError), self._server.accept()[0] as channel:
            self._channel = channel
            if self._launch.ruleset is not None:
                socket.send_fds(channel, [b"."], [self._launch.ruleset])
            while True:
                message, descriptors, _, _ = socket.recv_fds(channel, 4096, 1)
                if not message:
                    return
                self._take(message.decode(errors="replace"), descriptors)

    def _take(self, message: str, descriptors: list[int]) -> None:
        for descriptor in descriptors:
            os.set_inheritable(descriptor, False)
        kind, _, detail = message.partition(" ")
        if kind == "listener":
            self._gateway.accept_on(socket.socket(fileno=descriptors[0]), self._launch.listeners[int(detail)].serve)
        elif kind == "watcher":
            threading.Thread(target=answer_calls, args=[descriptors[0], self._launch.judge], daemon=True).start()
        elif kind == "sealed":
            self.is_sealed = True
        elif kind in ("ended", "starved"):
            self.ending = kind
        else:
            self.failure = detail
