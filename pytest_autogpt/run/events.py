"""The one stream by which a run tells what it is doing."""

import threading
from collections.abc import Callable, Iterable
from dataclasses import dataclass

from pytest_autogpt.core.records import Trial
from pytest_autogpt.core.work import AddOnUse
from pytest_autogpt.run.plan import SlotKey

NOT_NEEDED = "not_needed"
"""The reason of a slot that was not run, because the comparison had its answer."""


@dataclass(frozen=True)
class Mining:
    """How far the search for tasks has got. An empty text means that it has ended."""

    text: str


@dataclass(frozen=True)
class Settling:
    """A step in making what the runtime needs before a run, such as an image."""

    text: str


@dataclass(frozen=True)
class Selected:
    """The slots to be run are known."""

    count: int


@dataclass(frozen=True)
class Phase:
    """A worker has begun something slow. An empty text means that it has ended."""

    worker: int
    task: str
    text: str


@dataclass(frozen=True)
class Notice:
    """Something that the user should be told at once."""

    text: str


@dataclass(frozen=True)
class Previewed:
    prompt: str


@dataclass(frozen=True)
class AddOnsTried:
    add_ons: tuple[AddOnUse, ...]


@dataclass(frozen=True, kw_only=True)
class TrialResult:
    """A trial has its verdict and its checks."""

    slot: SlotKey
    trial: Trial
    replayed: bool
    files: dict[str, str]
    """The paths, on the controller, of those of its files that are worth opening, by label."""


@dataclass(frozen=True, kw_only=True)
class SlotEnded:
    """A slot is over, whether or not it got a trial."""

    slot: SlotKey
    reason: str = ""
    """The reason of its verdict or of its invalid task, `budget` or `not_needed`."""
    problem: str = ""
    """Why it was skipped, or ended in an error."""

    @property
    def is_lost(self) -> bool:
        return bool(self.problem) and self.reason not in ("budget", NOT_NEEDED)


Event = Mining | Settling | Selected | Phase | Notice | Previewed | AddOnsTried | TrialResult | SlotEnded
Listener = Callable[[Event], None]


def on_each_slot(callback: Callable[[int, int], None]) -> Listener:
    """Return a listener that tells `callback` how many slots have ended, and how many there are."""
    ended = 0
    total = 0

    def listen(event: Event) -> None:
        nonlocal ended, total
        if isinstance(event, Selected):
            total = event.count
        elif isinstance(event, SlotEnded):
            ended += 1
            callback(ended, total)

    return listen


class Events:
    """Hands each event to every listener, in the thread that caused it. Each worker has a thread of its own."""

    def __init__(self, listeners: Iterable[Listener] = ()) -> None:
        self._listeners = list(listeners)
        self._notices: set[str] = set()

    def subscribe(self, listener: Listener) -> None:
        self._listeners.append(listener)

    def emit(self, event: Event) -> None:
        for listener in self._listeners:
            listener(event)

    def phase(self, task: str, text: str) -> None:
        self.emit(Phase(threading.get_ident(), task, text))

    def settling(self, text: str) -> None:
        self.emit(Settling(text))

    def notice(self, text: str) -> None:
        """Tell the user, unless this run has said it already."""
        if text not in self._notices:
            self._notices.add(text)
            self.emit(Notice(text))
