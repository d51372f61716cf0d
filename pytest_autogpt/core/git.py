"""Running git. This module alone imports GitPython, and only once a command runs."""

import contextlib
import fcntl
import os
import queue
import re
import shutil
import subprocess
import sys
import threading
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any, cast

from pytest_autogpt.core.errors import AutogptError
from pytest_autogpt.core.trees import SUBMODULE, File, Tree

GIT_LOCATION = frozenset(
    {
        "GIT_ALTERNATE_OBJECT_DIRECTORIES",
        "GIT_COMMON_DIR",
        "GIT_DIR",
        "GIT_INDEX_FILE",
        "GIT_NAMESPACE",
        "GIT_OBJECT_DIRECTORY",
        "GIT_PREFIX",
        "GIT_WORK_TREE",
    }
)
"""The variables that git sets inside its hooks. They would point any git command at the user's repository."""

_NO_USER_SETTINGS = {
    "GIT_CONFIG_GLOBAL": os.devnull,
    "GIT_CONFIG_NOSYSTEM": "1",
    "GIT_ATTR_NOSYSTEM": "1",
    "GIT_CONFIG_COUNT": "1",
    "GIT_CONFIG_KEY_0": "core.attributesFile",
    "GIT_CONFIG_VALUE_0": os.devnull,
}
_SETTINGS_BY_VARIABLE = {"GIT_CONFIG_PARAMETERS", "GIT_DEFAULT_HASH", "GIT_DIFF_OPTS", "GIT_EXTERNAL_DIFF"}

# By default git maps a whole pack, which can be gigabytes.
_SMALL_MEMORY = (
    "-c",
    "core.packedGitWindowSize=16m",
    "-c",
    "core.packedGitLimit=160m",
    "-c",
    "core.deltaBaseCacheLimit=48m",
)
_CHUNK = 1 << 20
_CHUNKS_AHEAD = 64


class GitError(AutogptError):
    """A git command failed."""


@dataclass(frozen=True)
class Git:
    """Runs git in one folder."""

    path: Path
    isolated: bool = False
    """Whether to ignore the user's git settings, so that our own repositories behave alike everywhere."""
    is_bare: bool = False
    """Whether `path` is a git folder, whose work tree may be gone."""

    def run(self, *args: str, stdin: bytes = b"") -> bytes:
        with self._start(args) as process:
            out, err = process.communicate(stdin)
        _check(args, err, process.returncode)
        return out

    def feed(self, chunks: Iterable[bytes], *args: str) -> None:
        """Run a command that prints little, on an input that is too large to hold."""
        with self._start(args) as process:
            assert process.stdin
            # If git has failed, it says why.
            with contextlib.suppress(BrokenPipeError):
                process.stdin.writelines(chunks)
            err = process.communicate()[1]
        _check(args, err, process.returncode)

    def text(self, *args: str) -> str:
        return os.fsdecode(self.run(*args)).rstrip("\n")

    def paths(self, *args: str, stdin: bytes = b"") -> list[str]:
        """Run a command that was given ``-z``, and return the NUL-separated items of its output."""
        return [os.fsdecode(name) for name in self.run(*args, stdin=stdin).split(b"\0") if name]

    @contextlib.contextmanager
    def records(self, separator: bytes, *args: str) -> Iterator[Iterator[bytes]]:
        """Stream a long output, split at `separator`. git works ahead, on another core, while the parts are used."""
        with self._start([*_SMALL_MEMORY, *args], GIT_FLUSH="0") as process:
            chunks: queue.Queue[bytes] = queue.Queue(_CHUNKS_AHEAD)

            def read() -> None:
                assert process.stdout
                if sys.platform == "linux":
                    # This thread has to wait its turn for each read, so each should fetch a lot.
                    with contextlib.suppress(OSError):
                        fcntl.fcntl(process.stdout, fcntl.F_SETPIPE_SZ, _CHUNK)
                while chunk := os.read(process.stdout.fileno(), _CHUNK):
                    chunks.put(chunk)
                chunks.put(b"")

            def parts() -> Iterator[bytes]:
                assert process.stderr
                rest = b""
                for chunk in iter(chunks.get, b""):
                    *whole, rest = (rest + chunk).split(separator)
                    yield from whole
                _check(args, process.stderr.read(), process.wait())
                yield from filter(None, [rest])

            reader = threading.Thread(target=read, daemon=True)
            reader.start()
            try:
                yield parts()
            finally:
                process.kill()
                while reader.is_alive():
                    with contextlib.suppress(queue.Empty):
                        chunks.get_nowait()
                    reader.join(0.001)

    def blobs(self, ids: Iterable[str]) -> dict[str, bytes]:
        wanted = list(dict.fromkeys(ids))
        asked = "".join(f"{name}\n" for name in wanted).encode()
        self._prefetch(wanted)
        out = self.run(*_SMALL_MEMORY, "cat-file", "--batch", "--buffer", stdin=asked) if wanted else b""
        blobs = {}
        position = 0
        for name in wanted:
            start = out.index(b"\n", position) + 1
            header = out[position:start].split()
            if header[-1] == b"missing":
                raise GitError(f"The repository lacks object {name}. Run `git fetch`, or clone it again.")
            position = start + int(header[2]) + 1
            blobs[name] = out[start : position - 1]
        return blobs

    def sizes(self, ids: Iterable[str]) -> dict[str, int]:
        """Return each object's size in bytes, leaving out the objects that the repository lacks."""
        wanted = list(ids)
        asked = "".join(f"{name}\n" for name in wanted).encode()
        self._prefetch(wanted)
        out = (
            self.run("cat-file", "--buffer", "--batch-check=%(objectname) %(objectsize)", stdin=asked) if asked else b""
        )
        rows = (line.rpartition(" ") for line in out.decode().splitlines())
        return {name: int(size) for name, _, size in rows if size.isdigit()}

    def entries(self, treeish: str) -> dict[str, tuple[str, str]]:
        """Return each path of a commit or tree, with its mode and object id."""
        rows = (row.partition("\t") for row in self.paths("ls-tree", "-r", "-z", "--full-tree", treeish))
        return {path: (info[:6], info.rpartition(" ")[2]) for info, _, path in rows}

    def files(self, entries: Mapping[str, tuple[str, str]]) -> Tree:
        return files_of(entries, self.blobs(blob_ids(entries.values())))

    def resolve(self, rev: str) -> str | None:
        """Return the id of the commit that `rev` names, or None if it names none."""
        try:
            return self.text("rev-parse", "--verify", "--quiet", "--end-of-options", f"{rev}^{{commit}}")
        except GitError:
            return None

    def _prefetch(self, ids: list[str]) -> None:
        """In a blobless clone, fetch the missing objects in one go. git itself would fetch them one at a time."""
        if ids and not self.isolated and (remote := _promisor(self)):
            present = set(
                self.text("cat-file", "--batch-all-objects", "--unordered", "--batch-check=%(objectname)").split()
            )
            if missing := "".join(f"{name}\n" for name in ids if name not in present):
                options = ("--no-tags", "--no-write-fetch-head", "--recurse-submodules=no", "--filter=blob:none")
                # What cannot be fetched is reported by the command that wants it.
                with contextlib.suppress(GitError):
                    self.run(
                        "-c",
                        "fetch.negotiationAlgorithm=noop",
                        "fetch",
                        remote,
                        *options,
                        "--stdin",
                        stdin=missing.encode(),
                    )

    @contextlib.contextmanager
    def _start(self, args: Iterable[str], **variables: str) -> Iterator["subprocess.Popen[bytes]"]:
        # GitPython can add variables but not remove them.
        unwanted = GIT_LOCATION | (_SETTINGS_BY_VARIABLE if self.isolated else set())
        unset = [word for name in unwanted & set(os.environ) for word in ("-u", name)]
        argv = [*(["env", *unset] if unset else []), "git", *(["--git-dir=.", "--work-tree=."] * self.is_bare), *args]
        handle = _gitpython()(self.path).execute(
            argv, istream=subprocess.PIPE, as_process=True, env=variables | (_NO_USER_SETTINGS if self.isolated else {})
        )
        with cast("subprocess.Popen[bytes]", handle.proc) as process:
            yield process


class StoredFiles(Mapping[str, File]):
    """Files in git's store, as `Git.entries` lists them. Those of a folder are read when the first is asked for."""

    def __init__(self, git: Git, entries: Mapping[str, tuple[str, str]], at_hand: Tree | None = None) -> None:
        self.git = git
        self._entries = entries
        self._read: Tree = dict(at_hand or {})

    def entry(self, path: str) -> tuple[str, str]:
        """Return a file's mode and object id, without reading it."""
        return self._entries[path]

    def already_read(self, path: str) -> File | None:
        """Return a file if it is in memory, without reading it."""
        return self._read.get(path)

    def __getitem__(self, path: str) -> File:
        if path in self._entries and path not in self._read:
            folder = os.path.dirname(path)
            beside = [other for other in self._entries if os.path.dirname(other) == folder]
            self._read |= self.git.files({other: self._entries[other] for other in beside if other not in self._read})
        return self._read[path]

    def __contains__(self, path: object) -> bool:
        return path in self._entries

    def __iter__(self) -> Iterator[str]:
        return iter(self._entries)

    def __len__(self) -> int:
        return len(self._entries)


def blob_ids(entries: Iterable[tuple[str, str]]) -> list[str]:
    """Return the objects that hold these entries' contents. A submodule's commit is in another repository."""
    return list(dict.fromkeys(name for mode, name in entries if mode != SUBMODULE))


def files_of(entries: Mapping[str, tuple[str, str]], blobs: Mapping[str, bytes]) -> Tree:
    return {
        path: File(name.encode() if mode == SUBMODULE else blobs[name], mode) for path, (mode, name) in entries.items()
    }


def _check(args: tuple[str, ...], stderr: bytes, status: int) -> None:
    if status:
        subcommand = next(word for word in args if not word.startswith("-") and "=" not in word)
        raise GitError(f"git {subcommand} failed: {stderr.decode(errors='replace').strip()}")


@cache
def _promisor(git: Git) -> str:
    """Return the remote from which a partial clone fetches objects, or "" for a full clone."""
    remote = re.search(r"^remote\.(.*)\.promisor=true$", git.text("config", "--list"), re.MULTILINE)
    return remote[1] if remote else ""


@cache
def _gitpython() -> Any:
    if not shutil.which("git"):
        raise AutogptError("git is not on PATH. Install git 2.32 or newer and try again.")
    import git

    return git.Git


def open_repository(start: Path) -> Git:
    """Return the git checkout that contains the folder `start`."""
    if not start.is_dir():
        raise AutogptError(f"{start} is not a folder. Name a git checkout with --repo.")
    try:
        return Git(Path(Git(start).text("rev-parse", "--show-toplevel")))
    except GitError as error:
        if "not a git repository" not in str(error):
            raise
        raise AutogptError(
            f"{start} is not in a git repository. Tasks come from git history: "
            "run this inside a clone of your project, or name one with --repo."
        ) from None
