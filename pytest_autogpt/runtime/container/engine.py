"""Podman or Docker, through its command line."""

import contextlib
import json
import os
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import IO, Any

from pytest_autogpt.core.errors import AutogptError
from pytest_autogpt.core.trees import dig
from pytest_autogpt.core.workspace import cache_root

LABEL = "pytest-autogpt"
"""The start of the labels on all that we make."""

_ENGINES = ("podman", "docker")
_OLDEST_PODMAN = (4, 3)
_ANSWER_TIMEOUT_S = 60
_USUAL_USER = 1000


class EngineError(AutogptError):
    """The engine is missing, is down, or has failed."""


@dataclass(frozen=True, kw_only=True)
class Engine:
    program: str
    name: str
    """Podman or Docker. A program that is called docker may be either."""
    is_rootless: bool
    storage: Path
    """The folder that holds its images."""

    @property
    def user(self) -> tuple[int, int]:
        """The ids in a container of the user, whose files then belong to the user outside too."""
        if not self.is_rootless:
            return os.getuid(), os.getgid()
        if self.name == "Podman":
            return _USUAL_USER, _USUAL_USER
        return 0, 0

    def options_for_any(self) -> list[str]:
        """Return the options of every container that is run. It has no privilege, and goes when it ends."""
        uid, gid = self.user
        options = ["--rm", "--pull=never", "--log-driver=none", f"--user={uid}:{gid}", "--cap-drop=ALL"]
        # SELinux would otherwise need the user's files to be labelled anew.
        options += ["--security-opt=no-new-privileges", "--security-opt=label=disable"]
        if self.name == "Podman":
            # The user's proxy may have a login in its address.
            options.append("--http-proxy=false")
            if self.is_rootless:
                options.append(f"--userns=keep-id:uid={uid},gid={gid}")
        return options

    def argv(self, *args: str) -> list[str]:
        """Its warnings would be taken for a command's output."""
        return [self.program, "--log-level=error", *args]

    def run(self, *args: str) -> str:
        done = subprocess.run(
            self.argv(*args), stdin=subprocess.DEVNULL, capture_output=True, text=True, errors="replace"
        )
        if done.returncode:
            raise self._failure(args[0], done.stderr)
        return done.stdout.strip()

    def inspect(self, image: str) -> dict[str, Any] | None:
        """Return what it knows of an image, or None if it does not have it."""
        try:
            return dict(json.loads(self.run("image", "inspect", image))[0])
        except EngineError:
            # A daemon that is down must not pass for a missing image.
            self.run("version")
            return None

    @contextlib.contextmanager
    def reading(self, *args: str) -> Iterator[IO[bytes]]:
        """Yield a command's output as it comes."""
        with self._streaming(args, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE) as process:
            assert process.stdout
            yield process.stdout
            process.stdout.read()

    @contextlib.contextmanager
    def writing(self, *args: str) -> Iterator[IO[bytes]]:
        """Yield a command's input."""
        with self._streaming(args, stdin=subprocess.PIPE, stdout=subprocess.DEVNULL) as process:
            assert process.stdin
            # If it has failed, it says why.
            with contextlib.suppress(BrokenPipeError):
                yield process.stdin
                process.stdin.close()

    @contextlib.contextmanager
    def _streaming(self, args: tuple[str, ...], *, stdin: int, stdout: int) -> Iterator["subprocess.Popen[bytes]"]:
        with tempfile.TemporaryFile() as errors:
            process = subprocess.Popen(self.argv(*args), stdin=stdin, stdout=stdout, stderr=errors)
            try:
                yield process
                process.wait()
            finally:
                # Otherwise it would take the end of half an input for the end of the whole.
                process.kill()
                process.wait()
                for stream in filter(None, (process.stdin, process.stdout)):
                    with contextlib.suppress(BrokenPipeError):
                        stream.close()
                if process.returncode > 0:
                    errors.seek(0)
                    raise self._failure(args[0], errors.read().decode(errors="replace"))

    def _failure(self, command: str, stderr: str) -> EngineError:
        return EngineError(f"`{Path(self.program).name} {command}` failed: {_last_line(stderr)}")


def find_engine(choice: str) -> Engine:
    """Return the first engine that answers. `choice` is the config's `engine`."""
    if sys.platform != "linux":
        raise EngineError(
            "Containers need Linux, since a trial shares sockets and programs with this machine. "
            "Run the benchmark in CI or in a Linux virtual machine."
        )
    names = _ENGINES if choice == "auto" else (choice,)
    programs = list(filter(None, map(shutil.which, names)))
    if not programs:
        raise EngineError(
            f"The runtime `container` needs {' or '.join(names)}, and there is none on PATH. "
            "Install one, as with `apt install podman`."
        )
    problems = []
    for program in programs:
        try:
            engine = _ask(program)
        except EngineError as error:
            problems.append(str(error))
            continue
        _mark_of(Path(program).name).touch()
        return engine
    raise EngineError("\n".join(problems))


def engines_used() -> list[str]:
    """Return the names of the engines that may hold something of ours. Any other is never spoken to."""
    return [name for name in _ENGINES if _mark_of(name).exists() and shutil.which(name)]


def _mark_of(name: str) -> Path:
    cache_root().mkdir(parents=True, exist_ok=True)
    return cache_root() / f"{name}.used"


@cache
def _ask(program: str) -> Engine:
    name = Path(program).name
    remedy = f"Start it, or give your user access to it, so that `{name} info` works."
    argv = [program, "info", "--format={{json .}}"]
    try:
        done = subprocess.run(argv, stdin=subprocess.DEVNULL, capture_output=True, text=True, timeout=_ANSWER_TIMEOUT_S)
    except subprocess.TimeoutExpired:
        raise EngineError(f"{name} has not answered in {_ANSWER_TIMEOUT_S} seconds. {remedy}") from None
    info = {}
    with contextlib.suppress(ValueError):
        info = json.loads(done.stdout)
    if done.returncode or not info or info.get("ServerErrors"):
        cause = _last_line("\n".join(info.get("ServerErrors") or [done.stderr]))
        raise EngineError(f"{name} is installed, but does not answer: {cause.rstrip('.')}. {remedy}")
    if "store" in info:
        return _podman(program, info)
    is_rootless = any("rootless" in option for option in info.get("SecurityOptions") or ())
    return Engine(program=program, name="Docker", is_rootless=is_rootless, storage=Path(info["DockerRootDir"]))


def _podman(program: str, info: dict[str, Any]) -> Engine:
    version = info["version"]["Version"]
    if tuple(map(int, version.split(".")[:2])) < _OLDEST_PODMAN:
        raise EngineError(f"Podman {version} is too old. Install 4.3 or newer.")
    is_rootless = bool(dig(info, "host", "security", "rootless"))
    return Engine(program=program, name="Podman", is_rootless=is_rootless, storage=Path(info["store"]["graphRoot"]))


def _last_line(text: str) -> str:
    return text.strip().rpartition("\n")[2] or "it gave no reason"
