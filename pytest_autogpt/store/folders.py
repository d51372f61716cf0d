"""A trial's folder, and the records in it."""

from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

from pytest_autogpt.core.errors import AutogptError
from pytest_autogpt.core.serialization import from_json

T = TypeVar("T")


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


def read_record(file: Path, kind: type[T]) -> T:
    try:
        return from_json(file.read_text(), kind)
    except (OSError, ValueError) as error:
        raise AutogptError(
            f"The store cannot be read, because {file} is damaged ({error}). Restore it; or move it away, "
            "with any trial.json beside it, and lose only what it recorded."
        ) from None
