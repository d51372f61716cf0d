"""Having the kernel ask us about a command's network calls. See seccomp(2) and seccomp_unotify(2)."""

import contextlib
import errno
import fcntl
import os
import platform
import select
import socket
import struct
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import NamedTuple

from pytest_autogpt.core.hosts import Address

_NAMES = (
    "seccomp",
    "connect",
    "bind",
    "listen",
    "sendto",
    "sendmsg",
    "sendmmsg",
    "prctl",
    "truncate",
    "io_uring_setup",
)
_MACHINES = {
    "x86_64": (0xC000003E, (317, 42, 49, 50, 44, 46, 307, 157, 76, 425)),
    "aarch64": (0xC00000B7, (277, 203, 200, 201, 206, 211, 269, 167, 45, 425)),
}
_ARCHITECTURE, _NUMBERS = _MACHINES.get(platform.machine(), (0, ()))
_NUMBER_OF = dict(zip(_NAMES, _NUMBERS, strict=False))
_NAME_OF = dict(zip(_NUMBERS, _NAMES, strict=False))

_LOAD = 0x20
_IF_EQUAL = 0x15
_IF_AT_LEAST = 0x35
_RETURN = 0x06
_ALLOW = 0x7FFF0000
_ASK = 0x7FC00000
_FAIL = 0x00050000
_X32_CALLS = 0x40000000
_PR_SET_DUMPABLE = 4

_RECEIVE = 0xC0502100
_SEND = 0xC0182101
_CONTINUE = 1
_NOTIFICATION = struct.Struct("=QIIiIQ6Q")
_RESPONSE = struct.Struct("=QqiI")
_MESSAGE_SIZE = 64
_MOST_MESSAGES = 1024
_LONGEST_ADDRESS = 128


class Filter(NamedTuple):
    seccomp: int
    """The number of the system call that installs it."""
    instructions: bytes


@dataclass(frozen=True)
class Call:
    """A system call that waits for our answer. Reading its memory or its socket may raise OSError."""

    name: str
    pid: int
    arguments: tuple[int, ...]

    @property
    def socket_path(self) -> str:
        return f"/proc/{self.pid}/fd/{self.arguments[0] & 0xFFFFFFFF}"

    @property
    def is_tcp(self) -> bool:
        return os.getxattr(self.socket_path, "system.sockprotoname").startswith((b"TCP", b"MPTCP"))

    def addresses(self) -> Iterator[bytes]:
        """Yield each ``struct sockaddr`` that it names."""
        with open(f"/proc/{self.pid}/mem", "rb", buffering=0) as file:

            def read(pointer: int, size: int) -> bytes:
                return os.pread(file.fileno(), size, pointer).ljust(size, b"\0")

            places = []
            if self.name in ("connect", "bind"):
                places.append(self.arguments[1:3])
            elif self.name == "sendto":
                places.append(self.arguments[4:6])
            elif self.name in ("sendmsg", "sendmmsg"):
                count = 1 if self.name == "sendmsg" else min(self.arguments[2] & 0xFFFFFFFF, _MOST_MESSAGES)
                for number in range(count):
                    places.append(struct.unpack("=QI", read(self.arguments[1] + number * _MESSAGE_SIZE, 12)))
            for pointer, size in places:
                if pointer and size & 0xFFFFFFFF:
                    yield read(pointer, min(size & 0xFFFFFFFF, _LONGEST_ADDRESS)).ljust(_LONGEST_ADDRESS, b"\0")


Judge = Callable[[Call], int]
"""It returns the error that a call fails with, or 0 to let it go on."""


def family_of(sockaddr: bytes) -> int:
    return int(struct.unpack_from("=H", sockaddr)[0])


def internet_address(sockaddr: bytes) -> Address | None:
    (port,) = struct.unpack_from("!H", sockaddr, 2)
    if family_of(sockaddr) == socket.AF_INET:
        return Address(socket.inet_ntop(socket.AF_INET, sockaddr[4:8]), port)
    if family_of(sockaddr) == socket.AF_INET6:
        address = Address(socket.inet_ntop(socket.AF_INET6, sockaddr[8:24]), port)
        return Address(str(address.ip), port)
    return None


def is_supported() -> bool:
    return bool(_ARCHITECTURE)


def watching_filter() -> Filter | None:
    """Return a filter that asks about connections, and restricts nothing."""
    if not is_supported():
        return None
    return _filter(_ALLOW, [_rule("connect", _ASK)])


def guarding_filter(*, allows_truncate: bool) -> Filter:
    """Return a filter that asks about every call that names an address, and closes the ways around that."""
    rules = [_rule(name, _ASK) for name in ("connect", "bind", "listen", "sendmsg", "sendmmsg")]
    rules.append(_rule("io_uring_setup", _FAIL | errno.ENOSYS))
    if not allows_truncate:
        rules.append(_rule("truncate", _FAIL | errno.EACCES))
    # An address of length 0 is none.
    rules.append(_rule_on_argument("sendto", 5, 0, _ALLOW, _ASK))
    # We could not read the addresses of a process that forbids it, so that request succeeds and does nothing.
    rules.append(_rule_on_argument("prctl", 0, _PR_SET_DUMPABLE, _FAIL, _ALLOW))
    return _filter(_FAIL | errno.ENOSYS, rules)


def answer_calls(watcher: int, judge: Judge) -> None:
    """Answer until the command's last process has ended, and then close `watcher`."""
    poll = select.poll()
    poll.register(watcher, select.POLLIN)
    try:
        while poll.poll()[0][1] & select.POLLIN:
            # The caller may be killed at any point of this.
            with contextlib.suppress(FileNotFoundError):
                notification = fcntl.ioctl(watcher, _RECEIVE, bytes(_NOTIFICATION.size))
                key, pid, _, number, _, _, *arguments = _NOTIFICATION.unpack(notification)
                error = judge(Call(_NAME_OF[number], pid, tuple(arguments)))
                fcntl.ioctl(watcher, _SEND, _RESPONSE.pack(key, 0, -error, 0 if error else _CONTINUE))
    finally:
        os.close(watcher)


def _instruction(code: int, value: int, if_true: int = 0, if_false: int = 0) -> bytes:
    """The last two say how many instructions a test skips."""
    return struct.pack("=HBBI", code, if_true, if_false, value)


def _rule(name: str, action: int) -> bytes:
    return _instruction(_IF_EQUAL, _NUMBER_OF[name], 0, 1) + _instruction(_RETURN, action)


def _rule_on_argument(name: str, argument: int, value: int, if_equal: int, otherwise: int) -> bytes:
    instructions = [
        _instruction(_IF_EQUAL, _NUMBER_OF[name], 0, 4),
        _instruction(_LOAD, 16 + 8 * argument),
        _instruction(_IF_EQUAL, value, 0, 1),
        _instruction(_RETURN, if_equal),
        _instruction(_RETURN, otherwise),
    ]
    return b"".join(instructions)


def _filter(for_other_architectures: int, rules: list[bytes]) -> Filter:
    instructions = [
        _instruction(_LOAD, 4),
        _instruction(_IF_EQUAL, _ARCHITECTURE, 1, 0),
        _instruction(_RETURN, for_other_architectures),
        _instruction(_LOAD, 0),
        _instruction(_IF_AT_LEAST, _X32_CALLS, 0, 1),
        _instruction(_RETURN, for_other_architectures),
        *rules,
        _instruction(_RETURN, _ALLOW),
    ]
    return Filter(_NUMBER_OF["seccomp"], b"".join(instructions))
