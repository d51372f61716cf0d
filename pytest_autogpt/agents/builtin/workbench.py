"""Carrying out tool calls. They stay inside the snapshot, and every edit can be undone."""

import contextlib
import difflib
import json
import os
import re
import subprocess
import sys
import threading
from collections.abc import Iterator, Sequence
from pathlib import Path

from pytest_autogpt.agents.builtin import search, tools
from pytest_autogpt.agents.builtin.orders import Orders
from pytest_autogpt.agents.builtin.tools import ToolError
from pytest_autogpt.core.front_matter import SkillError, split_front_matter
from pytest_autogpt.runtime import supervised
from pytest_autogpt.runtime.protocol import Process
from pytest_autogpt.runtime.providers import without_model_keys

SEARCH_LIMIT_S = 20
TEST_OUTPUT = 4000

_SKIPPED = {".git", "__pycache__", "node_modules", ".pytest_cache"}


class OutsideError(ToolError):
    """A tool call named a path outside the snapshot."""


class Edits:
    """The contents that files had before one goal or sub-task changed them, kept so that it can be undone."""

    def __init__(self, parent: "Edits | None" = None, only: Sequence[Path] = ()) -> None:
        self.before: dict[Path, bytes | None] = {}
        if parent and not only:
            only = parent.only
        self.only: Sequence[Path] = only
        """The files that may be changed while other workers edit the rest. If it is empty, all may be."""
        self._parent = parent

    def remember(self, path: Path) -> None:
        self.before.setdefault(path, _content(path))
        if self._parent:
            self._parent.remember(path)

    def undo(self) -> None:
        for path, data in self.before.items():
            if data is not None:
                path.write_bytes(data)
            elif path.is_file():
                path.unlink()
                with contextlib.suppress(OSError):
                    os.removedirs(path.parent)

    def changes(self) -> dict[Path, bytes | None]:
        changed = {}
        for path, old in list(self.before.items()):
            now = _content(path)
            if now != old:
                changed[path] = now
        return changed


class Workbench:
    """Carries out the model's tool calls in one snapshot."""

    def __init__(self, root: Path, orders: Orders) -> None:
        self.root = root.resolve()
        self._orders = orders
        self._testing = threading.Lock()
        self.skills = dict(self._find_skills())
        """The description of each skill in the snapshot, by name."""

    def instructions(self) -> str:
        with contextlib.suppress(ToolError, OSError):
            return self._text("AGENTS.md")
        return ""

    def use(self, tool: tools.Tool, edits: Edits) -> str:
        match tool:
            case tools.ListFiles(path):
                return "\n".join(self._files(path)) or "There are no files."
            case tools.Search(pattern, path):
                return self._search(pattern, path) or "Nothing matches."
            case tools.ReadFile(path, first, number):
                return self._excerpt(path, first, number)
            case tools.LoadSkill(name):
                return self._load_skill(name)
            case tools.WriteFile(path, content):
                return self._write(path, content.encode(), edits)
            case tools.EditFile(path, old, new):
                edited = _replaced(self._read(path), old.encode(), new.encode())
                return self._write(path, edited, edits)
            case _:
                _, report = self.run_tests()
                return report

    def run_tests(self) -> tuple[bool, str]:
        # A stale .pyc would hide an edit that was made within a second of the last.
        env = without_model_keys(os.environ) | {"PYTHONDONTWRITEBYTECODE": "1"}
        with self._testing:
            process = Process(
                purpose="tests",
                argv=["/bin/sh", "-c", self._orders.test_cmd],
                cwd=self.root,
                env=env,
                logs=Path(self._orders.scratch, "tests"),
                timeout=self._orders.test_timeout,
            )
            # This program runs inside the runtime already.
            done = supervised.run(process)
        if done.ok:
            outcome = "pass"
        elif done.timed_out:
            outcome = "did not finish in time"
        else:
            outcome = "fail"
        return done.ok, f"The tests {outcome}.\n{done.output[-TEST_OUTPUT:]}"

    def diff(self, edits: Edits) -> str:
        parts: list[str] = []
        for path, now in edits.changes().items():
            old = _lines_of(edits.before[path])
            new = _lines_of(now)
            name = str(path.relative_to(self.root))
            parts += difflib.unified_diff(old, new, name, name, lineterm="")
        return "\n".join(parts)

    def locate(self, name: str) -> Path:
        path = (self.root / name).resolve()
        if not path.is_relative_to(self.root) or name.startswith("~"):
            raise OutsideError(f"{name} is outside the repository.")
        if ".git" in map(str.lower, path.relative_to(self.root).parts):
            raise ToolError(f"{name} belongs to git.")
        return path

    def _excerpt(self, name: str, first: int, number: int) -> str:
        lines = self._text(name).removesuffix("\n").split("\n")
        start = max(0, first - 1)
        shown = lines[start : start + max(1, number)]
        return "\n".join([f"{name}, from line {start + 1} of {len(lines)}:", *shown])

    def _load_skill(self, name: str) -> str:
        if name not in self.skills:
            raise ToolError(f"There is no skill `{name}`. There are: {', '.join(self.skills)}.")
        text = self._text(f".agents/skills/{name}/SKILL.md")
        return f"Its files are in .agents/skills/{name}/.\n\n{text}"

    def _read(self, name: str) -> bytes:
        data = _content(self.locate(name))
        if data is None:
            raise ToolError(f"{name} is not a file.")
        return data

    def _text(self, name: str) -> str:
        data = self._read(name)
        if b"\0" in data:
            raise ToolError(f"{name} is not text.")
        return data.decode("utf-8-sig", "replace").replace("\r\n", "\n")

    def _write(self, name: str, data: bytes, edits: Edits) -> str:
        path = self.locate(name)
        if edits.only and not any(path.is_relative_to(allowed) for allowed in edits.only):
            raise ToolError(
                f"{name} is not among your sub-task's files. If it must change, finish as failed and say so."
            )
        if path.exists() and not path.is_file():
            raise ToolError(f"{name} is not a file.")
        edits.remember(path)
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(data)
        return f"Wrote {name}."

    def _files(self, name: str) -> list[str]:
        start = self.locate(name)
        if not start.exists():
            raise ToolError(f"There is no {name}.")
        paths = []
        if start.is_file():
            paths.append(start)
        for folder, folders, files in os.walk(start):
            folders[:] = set(folders) - _SKIPPED
            paths += [Path(folder, file) for file in files]
        # Shallow ones first, since a long list is cut.
        paths.sort(key=lambda path: (len(path.parts), path))
        return [str(path.relative_to(self.root)) for path in paths]

    def _search(self, pattern: str, name: str) -> str:
        re.compile(pattern)
        files = [path for path in self._files(name) if _is_regular_file(self.root / path)]
        try:
            done = subprocess.run(
                [sys.executable, "-I", "-S", search.__file__],
                cwd=self.root,
                input=json.dumps([pattern, files]).encode(),
                capture_output=True,
                check=True,
                timeout=SEARCH_LIMIT_S,
            )
        except subprocess.TimeoutExpired:
            raise ToolError("That search takes too long. Use a simpler pattern, or a smaller folder.") from None
        return str(json.loads(done.stdout))

    def _find_skills(self) -> Iterator[tuple[str, str]]:
        for file in sorted(self.root.glob(".agents/skills/*/SKILL.md")):
            with contextlib.suppress(ToolError, OSError, RuntimeError):
                yield file.parent.name, _skill_description(self._text(str(file)))


def _skill_description(text: str) -> str:
    try:
        front_matter = split_front_matter(text)[0]
    except SkillError:
        return ""
    description = str(front_matter.get("description", ""))
    return " ".join(description.split())


def _is_regular_file(path: Path) -> bool:
    return path.is_file() and not path.is_symlink()


def _lines_of(data: bytes | None) -> list[str]:
    if data is None:
        return []
    return data.decode(errors="replace").splitlines()


def _content(path: Path) -> bytes | None:
    if not path.is_file():
        return None
    return path.read_bytes()


def _replaced(data: bytes, old: bytes, new: bytes) -> bytes:
    if b"\r\n" in data and b"\r" not in old:
        # The model was shown plain line ends.
        old = old.replace(b"\n", b"\r\n")
        new = new.replace(b"\n", b"\r\n")
    occurrences = data.count(old) if old else 0
    if occurrences != 1:
        raise ToolError(f"`old` occurs {occurrences} times. Give text that occurs exactly once.")
    return data.replace(old, new)
