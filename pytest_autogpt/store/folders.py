"""A trial's folder, and the records in it."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import TypeVar

from pytest_autogpt.core.errors import AutogptError
from pytest_autogpt.core.files import write_whole
from pytest_autogpt.core.records import AgentRun, Attempt, RawOutput, Revision, Task, Trial
from pytest_autogpt.core.serialization import UNREADABLE, from_json, to_json
from pytest_autogpt.core.work import Work
from pytest_autogpt.store.upgrade import upgraded_trial

T = TypeVar("T")

AGENT_FILES = "agent-files.json"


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
    def _unread(self) -> Path:
        """The rest of a raw output, which is kept until the output has been read."""
        return self.folder / "output.json"

    @property
    def has_unread_output(self) -> bool:
        return self._unread.exists()

    def worth_opening(self) -> dict[str, str]:
        """Return the paths of the patch and transcript, and of the logs that are not empty, by label."""
        always, logs = (
            {"patch": self.patch, "transcript": self.transcript},
            {"stderr": self.stderr, "test log": self.test_log},
        )
        files = always | {label: path for label, path in logs.items() if path.exists() and path.stat().st_size}
        return {label: str(path) for label, path in files.items() if path.exists()}

    def write_output(self, output: RawOutput) -> None:
        """Store a raw output. The files of the start before it move to a folder of their own."""
        earlier = self.folder / f"try-{output.number - 1}"
        for file in (self.patch, self.transcript, self.stderr) if output.number > 1 else ():
            if file.exists() and not (earlier / file.name).exists():
                write_whole(earlier / file.name, file.read_bytes())
        self.write_attempt(
            Attempt(patch=output.patch, prompt=output.prompt, transcript=output.stdout, stderr=output.stderr)
        )
        write_whole(self._unread, to_json(replace(output, patch=b"", prompt="", stdout=b"", stderr=b"")).encode())

    def read_output(self) -> RawOutput:
        attempt = self.read_attempt(AgentRun())
        rest = read_record(self._unread, partial(from_json, kind=RawOutput))
        return replace(
            rest, patch=attempt.patch, prompt=attempt.prompt, stdout=attempt.transcript, stderr=attempt.stderr
        )

    def mark_read(self) -> None:
        self._unread.unlink(missing_ok=True)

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

    def write_work(self, run: AgentRun) -> AgentRun:
        """Store a run's steps and requests, and return it without them."""
        if run.work:
            write_whole(self.work, to_json(run.work).encode())
        return replace(run, work=None)

    def read_work(self) -> Work | None:
        return read_record(self.work, partial(from_json, kind=Work)) if self.work.exists() else None

    def keep_verdict(self, trial: Trial) -> None:
        """Keep a verdict that is about to be replaced, with its test log."""
        name = self.folder / "verdicts" / str(len(list(self.folder.glob("verdicts/*.json"))) + 1)
        write_whole(name.with_suffix(".txt"), self.test_log.read_bytes() if self.test_log.exists() else b"")
        write_whole(name.with_suffix(".json"), to_json({"verdict": trial.verdict, "grading": trial.grading}).encode())


def read_record(file: Path, parse: Callable[[str], T]) -> T:
    try:
        return parse(file.read_text())
    except (OSError, *UNREADABLE) as error:
        raise AutogptError(
            f"The store cannot be read, because {file} is damaged ({error}). Restore it; or move it away, "
            "with any trial.json beside it, and lose only what it recorded."
        ) from None


def read_trial_folder(folder: Path, revision: Revision) -> tuple[Trial, Task]:
    trial = read_record(folder / "trial.json", partial(from_json, kind=Trial))
    return upgraded_trial(trial, revision), read_record(folder / "task.json", partial(from_json, kind=Task))


def read_agent_files(revision_folder: Path) -> dict[str, str] | None:
    file = revision_folder / AGENT_FILES
    return read_record(file, partial(from_json, kind=dict[str, str])) if file.exists() else None
