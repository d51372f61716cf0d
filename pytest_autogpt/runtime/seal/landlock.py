"""The seal as a Landlock ruleset, which needs no privilege and no namespace. See landlock(7).

Landlock holds files. Its own network rules go by port alone, so `guard` answers for each address instead.
"""

import contextlib
import ctypes
import os
import stat
import struct
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from pytest_autogpt.runtime.protocol import Finished, Process
from pytest_autogpt.runtime.seal import launch, seccomp
from pytest_autogpt.runtime.seal.gateway import Gateway
from pytest_autogpt.runtime.seal.guard import Guard
from pytest_autogpt.runtime.seal.launch import Launch
from pytest_autogpt.runtime.seal.policy import FileRules, Policy

NO_NEW_FILES = "Under Landlock, a command agent cannot add to a folder above the repository or our cache, such as HOME."

_CREATE_RULESET = 444
_ADD_RULE = 445
_ASK_VERSION = 1
_PATH_BENEATH = 1

_EXECUTE = 1 << 0
_WRITE_FILE = 1 << 1
_READ_FILE = 1 << 2
_READ_FOLDER = 1 << 3
_MAKE_DEVICES = 1 << 6 | 1 << 11
_TRUNCATE = 1 << 14
_CONNECT_TO_SOCKET = 1 << 16
_READING = _EXECUTE | _READ_FILE | _READ_FOLDER | _CONNECT_TO_SOCKET
_FOR_FILES = _EXECUTE | _WRITE_FILE | _READ_FILE | _TRUNCATE | _CONNECT_TO_SOCKET
_SCOPE_ABSTRACT_SOCKETS = 1
_SCOPE_SIGNALS = 2

# The version of Landlock from which each is there.
_RENAMES_SINCE = 2
_TRUNCATE_SINCE = 3
_SCOPES_SINCE = 6
_SOCKETS_SINCE = 9

_DEVICES = [Path("/dev", name) for name in ("null", "zero", "full", "random", "urandom", "tty", "ptmx", "pts", "shm")]


class Landlock:
    name = "Landlock"

    def version(self) -> int:
        return max(0, int(_libc().syscall(_CREATE_RULESET, None, 0, _ASK_VERSION)))

    def problem(self) -> str:
        if self.version() < _RENAMES_SINCE:
            return "it needs Linux 5.19 or newer, with Landlock among its security modules."
        if not seccomp.is_supported():
            return "it needs an x86-64 or ARM64 processor."
        return ""

    def gaps(self) -> list[str]:
        gaps = [
            "There is no private loopback, so tests on a fixed port take turns. /tmp is closed, and /dev/shm shared.",
            "A command can see which of your files exist, and change their modes and times.",
            "A program that is written to race our check of an address can reach that address.",
            "A signal can interrupt a connection while it is checked, so tests with fast timers may seem flaky.",
            NO_NEW_FILES,
        ]
        if self.version() < _SCOPES_SINCE:
            gaps.append("Before Linux 6.12, a command can send signals to your processes.")
        if self.version() < _TRUNCATE_SINCE:
            gaps.append("Before Linux 6.2, a command can empty a file of yours that it may read.")
        return gaps

    def run(self, process: Process, policy: Policy) -> Finished:
        version = self.version()
        with Gateway(self.name, policy.network, process.logs) as gateway, _ruleset(version, policy) as ruleset:
            ruleset.allow_all(policy.files)
            for device in _DEVICES:
                ruleset.allow(device, ruleset.writing)
            ruleset.allow(Path("/proc"), _READING)
            if process.stdin is not None:
                # A command may open /dev/stdin, which leads there.
                (process.logs / "stdin").touch()
                ruleset.allow(process.logs / "stdin", _READING)
            if policy.network is None:
                return launch.run(
                    process, Launch(variables=dict(policy.variables), ruleset=ruleset.descriptor), gateway
                )

            port = gateway.open_proxy()
            guard = Guard(gateway, policy.files, port, allows_abstract_sockets=version >= _SCOPES_SINCE)
            plan = Launch(
                variables=policy.variables_with_proxy(port),
                ruleset=ruleset.descriptor,
                filter=seccomp.guarding_filter(allows_truncate=version >= _TRUNCATE_SINCE),
                judge=guard,
            )
            return replace(launch.run(process, plan, gateway), may_collide=guard.has_bound_a_fixed_port)


class _Ruleset:
    def __init__(self, descriptor: int, handled: int) -> None:
        self.descriptor = descriptor
        self.writing = handled & ~_MAKE_DEVICES
        self._handled = handled
        self._libc = _libc()

    def allow_all(self, files: FileRules) -> None:
        hidden = [path for path, kind in files.rules.items() if kind == "hidden"]
        for path, kind in files.rules.items():
            if kind != "hidden":
                rights = self.writing if kind == "writable" else _READING
                self._allow_around(path, rights, [hole for hole in hidden if hole.is_relative_to(path)], files.unlisted)

    def allow(self, path: Path, rights: int) -> None:
        try:
            descriptor = os.open(path, os.O_PATH | os.O_NOFOLLOW)
        except OSError:
            return
        try:
            mode = os.fstat(descriptor).st_mode
            if not stat.S_ISDIR(mode):
                rights &= _FOR_FILES
            rule = struct.pack("=Qi", rights & self._handled, descriptor)
            if not stat.S_ISLNK(mode):
                _checked(self._libc.syscall(_ADD_RULE, self.descriptor, _PATH_BENEATH, rule, 0))
        finally:
            os.close(descriptor)

    def _allow_around(self, path: Path, rights: int, holes: list[Path], unlisted: set[Path]) -> None:
        """A rule holds for all that is under its path, so a folder with a hole gets one for each other entry."""
        if not holes:
            self.allow(path, rights)
        elif path not in holes:
            if unlisted.isdisjoint(holes):
                self.allow(path, _READ_FOLDER)
            depth = len(path.parts)
            with contextlib.suppress(PermissionError):
                for name in os.listdir(path):
                    self._allow_around(
                        path / name, rights, [hole for hole in holes if hole.parts[depth] == name], unlisted
                    )


@contextlib.contextmanager
def _ruleset(version: int, policy: Policy) -> Iterator[_Ruleset]:
    handled = _TRUNCATE - 1
    scopes = 0
    if version >= _TRUNCATE_SINCE:
        handled |= _TRUNCATE
    if version >= _SCOPES_SINCE:
        scopes = _SCOPE_SIGNALS
    if version >= _SCOPES_SINCE and policy.network:
        scopes |= _SCOPE_ABSTRACT_SOCKETS
    if version >= _SOCKETS_SINCE and policy.network:
        handled |= _CONNECT_TO_SOCKET
    attributes = struct.pack("=QQQ", handled, 0, scopes)
    descriptor = _checked(_libc().syscall(_CREATE_RULESET, attributes, ctypes.c_size_t(len(attributes)), 0))
    try:
        yield _Ruleset(descriptor, handled)
    finally:
        os.close(descriptor)


def _libc() -> ctypes.CDLL:
    return ctypes.CDLL(None, use_errno=True)


def _checked(result: int) -> int:
    if result < 0:
        raise OSError(ctypes.get_errno(), f"Landlock: {os.strerror(ctypes.get_errno())}")
    return result
