"""The first program of a sealed command on Linux. It restricts itself as it is told, and then becomes the command.

Its argument is a folder with its orders and a socket. Over that it gets a Landlock ruleset, and sends back what only it
can make: listeners on its own loopback, and the descriptor that reports its connections. Every sealed command waits for
it, so it imports the modules behind ``socket`` and ``signal``, which load much sooner. In a container it runs on the
image's Python, which may be as old as 3.7.
"""

from __future__ import annotations

import _signal  # type: ignore[import-not-found]
import _socket
import _thread
import ctypes
import marshal
import os
import sys

ORDERS_FILE = "orders"
SOCKET_FILE = "socket"

PR_SET_DUMPABLE = 4
PR_SET_NO_NEW_PRIVS = 38
LANDLOCK_RESTRICT_SELF = 446
SECCOMP_SET_MODE_FILTER = 1
SECCOMP_FLAGS = 4 | 8 | 32
"""SPEC_ALLOW, NEW_LISTENER and WAIT_KILLABLE_RECV."""
CAPABILITIES_VERSION = 0x20080522
MEMORY_EVENTS = ("/sys/fs/cgroup/memory.events", "/sys/fs/cgroup/memory/memory.oom_control")

libc = ctypes.CDLL(None, use_errno=True)


class Filter(ctypes.Structure):
    _fields_ = (("length", ctypes.c_ushort), ("instructions", ctypes.c_char_p))


def checked(result: int) -> int:
    if result < 0:
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))
    return result


def send(channel: _socket.socket, message: str, descriptor: int | None = None) -> None:
    rights = []
    if descriptor is not None:
        rights = [(_socket.SOL_SOCKET, _socket.SCM_RIGHTS, descriptor.to_bytes(4, sys.byteorder))]
    channel.sendmsg([message.encode(errors="replace")], rights)


def send_listeners(channel: _socket.socket, addresses: list[tuple[str, int]]) -> None:
    for number, (name, port) in enumerate(addresses):
        try:
            listener = _socket.socket(_socket.AF_INET6 if ":" in name else _socket.AF_INET)
            listener.bind((name, port))
        except OSError:
            # There is no IPv6, or the port is only for root.
            continue
        listener.listen(_socket.SOMAXCONN)
        send(channel, f"listener {number}", listener.fileno())
        listener.close()


def keep_only(capabilities: int) -> None:
    header = (ctypes.c_uint32 * 2)(CAPABILITIES_VERSION, 0)
    sets = (ctypes.c_uint32 * 6)()
    checked(libc.capget(header, sets))
    kept = sets[1] & capabilities
    checked(libc.capset(header, (ctypes.c_uint32 * 6)(kept, kept, 0, 0, 0, 0)))


def enter_landlock(channel: _socket.socket) -> None:
    _, rights, _, _ = channel.recvmsg(1, _socket.CMSG_SPACE(4))
    ruleset = int.from_bytes(rights[0][2], sys.byteorder)
    checked(libc.syscall(LANDLOCK_RESTRICT_SELF, ruleset, 0))
    os.close(ruleset)


def send_watcher(channel: _socket.socket, seccomp: int, instructions: bytes) -> None:
    """The filter would hold up our own message, so a thread that is older than the filter sends it."""
    reader, writer = os.pipe()
    sent = _thread.allocate_lock()
    sent.acquire()

    def send_when_made() -> None:
        try:
            send(channel, "watcher", int(os.read(reader, 20)))
        finally:
            sent.release()

    _thread.start_new_thread(send_when_made, ())
    program = Filter(len(instructions) // 8, instructions)
    watcher = checked(libc.syscall(seccomp, SECCOMP_SET_MODE_FILTER, SECCOMP_FLAGS, ctypes.byref(program)))
    os.write(writer, b"%d" % watcher)
    sent.acquire()


def kills_for_memory() -> int:
    for path in filter(os.path.exists, MEMORY_EVENTS):
        with open(path) as file:
            for line in file:
                if line.startswith("oom_kill "):
                    return int(line.split()[1])
    return 0


def stay_as_init(channel: _socket.socket) -> None:
    """Return in a child. This process is a container's first, so all the others end when it does."""
    # The command must not get at the channel.
    checked(libc.prctl(PR_SET_DUMPABLE, 0, 0, 0, 0))
    awaited = {_signal.SIGCHLD, _signal.SIGINT, _signal.SIGTERM}
    kills = kills_for_memory()
    _signal.pthread_sigmask(_signal.SIG_BLOCK, awaited)
    command = os.fork()
    if not command:
        os.setsid()
        _signal.pthread_sigmask(_signal.SIG_UNBLOCK, awaited)
        return

    def end_with_the_caller() -> None:
        try:
            channel.recv(1)
        finally:
            os._exit(1)

    _thread.start_new_thread(end_with_the_caller, ())
    status = wait_for(command, awaited)
    send(channel, "starved" if status and kills_for_memory() > kills else "ended")
    os._exit(status)


def wait_for(command: int, awaited: set[int]) -> int:
    """Return the command's exit status. After an interrupt, wait also for its processes, which may have more to say."""
    status = None
    is_interrupted = False
    while status is None or is_interrupted:
        received = _signal.sigwaitinfo(awaited)
        is_from_outside = received.si_pid == 0
        if is_from_outside and received.si_signo == _signal.SIGTERM:
            os._exit(1)
        if is_from_outside and received.si_signo == _signal.SIGINT:
            is_interrupted = True
            libc.kill(-command, _signal.SIGINT)
        try:
            for pid, ending in iter(lambda: os.waitpid(-1, os.WNOHANG), (0, 0)):
                if pid == command:
                    status = os.WEXITSTATUS(ending) if os.WIFEXITED(ending) else 128 + os.WTERMSIG(ending)
        except ChildProcessError:
            break
    return status or 0


def main() -> None:
    # From its own folder, the socket's path is never too long.
    os.chdir(sys.argv[1])
    with open(ORDERS_FILE, "rb") as file:
        orders = marshal.load(file)
    channel = _socket.socket(_socket.AF_UNIX, _socket.SOCK_SEQPACKET)
    channel.connect(SOCKET_FILE)
    send_listeners(channel, orders["listeners"])
    checked(libc.prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0))
    keep_only(orders["capabilities"])
    if orders["is_init"]:
        stay_as_init(channel)
    if orders["landlock"]:
        enter_landlock(channel)
    if orders["filter"]:
        try:
            send_watcher(channel, *orders["filter"])
        except OSError:
            # Without Landlock there is a network namespace, and the filter only records what that refuses.
            if orders["landlock"]:
                raise
    os.write(channel.fileno(), b"sealed")

    for number in (_signal.SIGPIPE, _signal.SIGXFSZ):
        _signal.signal(number, _signal.SIG_DFL)
    variables = {**orders["variables"], **{name: os.environ[name] for name in orders["inherited"]}}
    try:
        os.chdir(variables["PWD"])
        os.execvpe(orders["argv"][0], orders["argv"], variables)
    except (OSError, ValueError) as error:
        os.write(channel.fileno(), f"failed {error}".encode(errors="replace"))
        sys.exit(127)


if __name__ == "__main__":
    main()
