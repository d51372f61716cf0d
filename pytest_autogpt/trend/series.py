"""What is stored of a trend: its pinned tasks and agent files, its points, and the run that is under way."""

import contextlib
from collections.abc import Iterator
from dataclasses import dataclass, field

from filelock import FileLock, Timeout

from pytest_autogpt.agents.files.choice import AgentFiles
from pytest_autogpt.analysis.trend import Point
from pytest_autogpt.core.config import Bench
from pytest_autogpt.core.errors import AutogptError
from pytest_autogpt.core.files import write_whole
from pytest_autogpt.core.keys import digest
from pytest_autogpt.core.serialization import from_json, to_json
from pytest_autogpt.store.folders import read_record
from pytest_autogpt.store.store import Store

FORMAT = 1


@dataclass(frozen=True, kw_only=True)
class Pin:
    tasks: list[str]
    files: AgentFiles
    limit: int


@dataclass(frozen=True, kw_only=True)
class Purchase:
    """The trials of one point."""

    salt: str
    revision: str
    installed: str
    """What could be known of the agent's version without running it."""
    reach: dict[str, object]
    """A key for each of our settings that changes what the agent can do, where its trials' inputs do not show that."""
    grading: str
    """A key for the settings and checks that graded them."""
    had_errors: bool = False


@dataclass(kw_only=True)
class Series:
    """The trend of one agent and model."""

    pin: Pin
    points: list[Point] = field(default_factory=list)
    last: Purchase | None = None
    unfinished: Purchase | None = None
    format: int = FORMAT


class SeriesFile:
    def __init__(self, store: Store, bench: Bench) -> None:
        name = digest([bench.agent, bench.model, bench.effort, bench.agent_args])
        self._path = store.folder / "trends" / f"{name}.json"
        self._lock = FileLock(store.folder / "locks" / f"trend-{name}.lock")

    @contextlib.contextmanager
    def locked(self) -> Iterator[None]:
        try:
            self._lock.acquire(blocking=False)
        except Timeout:
            raise AutogptError("Another `autogpt trend` is running this agent here. Wait for it to end.") from None
        try:
            yield
        finally:
            self._lock.release()

    def read(self) -> Series | None:
        if not self._path.exists():
            return None
        return read_record(self._path, self._parse)

    def write(self, series: Series) -> None:
        write_whole(self._path, to_json(series).encode())

    def _parse(self, text: str) -> Series:
        if from_json(text, _Format).format > FORMAT:
            raise AutogptError(f"{self._path} was written by a newer version of pytest-autogpt. Upgrade it.")
        return from_json(text, Series)


@dataclass(frozen=True)
class _Format:
    format: int
