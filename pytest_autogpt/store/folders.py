"""A trial's folder, and the records in it."""

import json
import os
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import TypeVar

import msgspec

from pytest_autogpt.core.errors import AutogptError
from pytest_autogpt.core.files import write_whole
from pytest_autogpt.core.records import AgentRun, Attempt, RawOutput, Revision, Trial
from pytest_autogpt.core.serialization import UNREADABLE, from_json, to_json
from pytest_autogpt.core.work import Work
from pytest_autogpt.store.database import FORMAT

T = TypeVar("T")

AGENT_FILES = "agent-files.json"
REVISION_FILE = "revision.json"
TRIAL_FILE = "trial.json"
TASK_FILE = "task.json"


@dataclass(frozen=True)
class TrialFiles:
    folder: Path

    @property
    def patch(self) -> Path:
        return self.folder / "patch.diff"

    @property
    def prompt(self) -> Path:
        return self.folder / "prompt.txt"

    @property
    def transcript(self) -> Path:
        return self.folder / "transcript.txt"

    @property
    def stderr(self) -> Path:
        return self.folder / "stderr.txt"

    @property
    def test_log(self) -> Path:
        return self.folder / "tests.txt"

    @property
    def work(self) -> Path:
        return self.folder / "work.json"

    @property
    def large_files(self) -> Path:
        """The folder of the changed files that did not fit in the patch, each under its SHA-1."""
        return self.folder / "large"

    @property
    def unread_output(self) -> Path:
        """The rest of a raw output, which is kept until the output has been read."""
        return self.folder / "output.json"

    def has_unread_output(self) -> bool:
        return self.unread_output.exists()

    def worth_opening(self) -> dict[str, str]:
        """Return the paths of the patch and transcript, and of the logs that are not empty, by label."""
        paths = {}
        for label, path in {"patch": self.patch, "transcript": self.transcript}.items():
            if path.exists():
                paths[label] = str(path)
        for label, path in {"stderr": self.stderr, "test log": self.test_log}.items():
            if path.exists() and path.stat().st_size:
                paths[label] = str(path)
        return paths

    def write_output(self, output: RawOutput) -> None:
        """Store a raw output. The files of the start before it move to a folder of their own."""
        if output.number > 1:
            earlier = self.folder / f"try-{output.number - 1}"
            for file in (self.patch, self.transcript, self.stderr):
                if file.exists() and not (earlier / file.name).exists():
                    write_whole(earlier / file.name, file.read_bytes())
        attempt = Attempt(patch=output.patch, prompt=output.prompt, transcript=output.stdout, stderr=output.stderr)
        self.write_attempt(attempt)
        rest = replace(output, patch=b"", prompt="", stdout=b"", stderr=b"")
        write_whole(self.unread_output, to_json(rest).encode())

    def read_output(self) -> RawOutput:
        attempt = self.read_attempt(AgentRun())
        rest = read_record(self.unread_output, partial(from_json, kind=RawOutput))
        return replace(
            rest, patch=attempt.patch, prompt=attempt.prompt, stdout=attempt.transcript, stderr=attempt.stderr
        )

    def mark_read(self) -> None:
        self.unread_output.unlink(missing_ok=True)

    def write_attempt(self, attempt: Attempt) -> None:
        write_whole(self.patch, attempt.patch)
        write_whole(self.prompt, attempt.prompt.encode(errors="replace"))
        write_whole(self.transcript, attempt.transcript)
        write_whole(self.stderr, attempt.stderr)

    def read_attempt(self, run: AgentRun) -> Attempt:
        return Attempt(
            patch=self.patch.read_bytes(),
            run=run,
            prompt=self.prompt.read_bytes().decode(),
            transcript=self.transcript.read_bytes(),
            stderr=self.stderr.read_bytes(),
        )

    def write_chunk(self, sha1: str, offset: int, data: bytes) -> None:
        """Store a part of a large file. No record names the file until all its parts are stored."""
        self.large_files.mkdir(parents=True, exist_ok=True)
        with (self.large_files / sha1).open("ab") as file:
            file.truncate(offset)
            file.write(data)
            file.flush()
            os.fsync(file.fileno())

    def read_chunk(self, sha1: str, offset: int, size: int) -> bytes:
        with (self.large_files / sha1).open("rb") as file:
            return os.pread(file.fileno(), size, offset)

    def write_work(self, run: AgentRun) -> AgentRun:
        """Store a run's steps and requests, and return it without them."""
        if run.work:
            write_whole(self.work, to_json(run.work).encode())
        return replace(run, work=None)

    def read_work(self) -> Work | None:
        if not self.work.exists():
            return None
        return read_record(self.work, partial(from_json, kind=Work))

    def keep_verdict(self, trial: Trial) -> None:
        """Keep a verdict that is about to be replaced, with its test log."""
        folder = self.folder / "verdicts"
        number = len(list(folder.glob("*.json"))) + 1
        log = self.test_log.read_bytes() if self.test_log.exists() else b""
        write_whole(folder / f"{number}.txt", log)
        write_whole(folder / f"{number}.json", to_json({"verdict": trial.verdict, "grading": trial.grading}).encode())


def write_record(file: Path, record: Trial | Revision, **more: object) -> None:
    """Write a record with its format, since the files of one store may be of several."""
    fields = {**msgspec.to_builtins(record), **more, "format": FORMAT}
    write_whole(file, json.dumps(fields, sort_keys=True).encode())


def read_record(file: Path, parse: Callable[[str], T]) -> T:
    try:
        return parse(file.read_text())
    except (OSError, *UNREADABLE) as error:
        raise damaged_file(file, error) from None


def damaged_file(file: Path, error: Exception) -> AutogptError:
    return AutogptError(
        f"The store cannot be read, because {file} is damaged ({error}). Restore it; or move it away, "
        "with any trial.json beside it, and lose only what it recorded."
    )
