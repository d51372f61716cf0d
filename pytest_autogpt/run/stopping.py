"""Ending a comparison's purchases once it has its answer.

Tasks are read whole and in the run's order, or those on which the agents are quick would decide. While the tasks that
have been read give an answer, no further one begins. The trials in flight are finished and read too, and if the
answer no longer stands, the run goes on.
"""

import threading
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from typing import Literal

from pytest_autogpt.core.config import Config
from pytest_autogpt.core.records import Revision
from pytest_autogpt.run.plan import SlotKey
from pytest_autogpt.store.aliases import Aliases
from pytest_autogpt.store.store import Store

LONGEST_IDLE_S = 10
"""How long a worker waits for earlier trials while no other is working. After a crash, it may hold them itself."""

Stop = Literal["", "proven", "futile", "unlike"]
"""Why no more is bought: the recommendation is proven, the tasks left could prove nothing, or no trials pair up."""


@dataclass(frozen=True, kw_only=True)
class Look:
    """The stored trials of some tasks, and how many tasks may still be added to them."""

    store: Store
    aliases: Aliases
    config: Config
    revisions: Sequence[Revision]
    tasks: Collection[str]
    left: int


StoppingRule = Callable[[Look], Stop]


class Stopping:
    """Each worker is served by a thread of its own, by which it is known here."""

    def __init__(self, decide: Callable[[Collection[str], int], Stop] | None) -> None:
        """`decide` is given the tasks to read, and how many are left. With None, the run never stops early."""
        self.stop: Stop = ""
        self._decide = decide
        self._unfinished: dict[str, set[SlotKey]] = {}
        self._to_buy: list[str] = []
        self._places: dict[str, int] = {}
        self._stored_before: dict[str, int] = {}
        """For each task to buy, how many of the stored ones come before it."""
        self._stored: list[str] = []
        self._begun = 0
        """How many of the tasks to buy, from the first, may go ahead."""
        self._working: dict[int, SlotKey] = {}
        self._changed = threading.Condition()

    def expect(self, slots: Sequence[SlotKey], new: Collection[SlotKey]) -> None:
        """Note the run's slots in order, and those among them that will probably be paid for."""
        with self._changed:
            for slot in slots:
                self._unfinished.setdefault(slot.task, set()).add(slot)
            costly = {slot.task for slot in new}
            for task in self._unfinished:
                if task in costly:
                    self._places[task] = len(self._to_buy)
                    self._stored_before[task] = len(self._stored)
                    self._to_buy.append(task)
                else:
                    self._stored.append(task)

    def admits(self, slot: SlotKey) -> bool:
        """Return whether a slot is still needed. If so, the caller counts as working on it until `release`."""
        with self._changed:
            while self._decide and self._is_ahead(slot) and not self.stop:
                # A replay is quick, and may grade or check its patch again, so it is waited for.
                if self._awaits_replays(slot) and self._wait():
                    continue
                stop = self._look()
                if not stop:
                    # A task that a slow worker still holds is begun too, so that none is missing from the order.
                    self._begun = self._places[slot.task] + 1
                    self._changed.notify_all()
                elif len(self._whole_tasks()) == self._begun or not self._wait():
                    self.stop = stop
                    self._changed.notify_all()
            if self._decide and self._is_ahead(slot):
                return False
            self._working[threading.get_ident()] = slot
            return True

    def release(self) -> None:
        with self._changed:
            if slot := self._working.pop(threading.get_ident(), None):
                self.note_finished(slot)

    def note_finished(self, slot: SlotKey) -> None:
        with self._changed:
            self._unfinished.get(slot.task, set()).discard(slot)
            self._changed.notify_all()

    def _is_ahead(self, slot: SlotKey) -> bool:
        return self._places.get(slot.task, -1) >= self._begun

    def _whole_tasks(self) -> list[str]:
        """Return the tasks to buy, from the first, that have ended for every arm."""
        whole = []
        for task in self._to_buy[: self._begun]:
            if self._unfinished[task]:
                break
            whole.append(task)
        return whole

    def _look(self) -> Stop:
        assert self._decide
        whole = self._whole_tasks()
        replayed = [task for task in self._stored if not self._unfinished[task]]
        return self._decide({*whole, *replayed}, len(self._unfinished) - len(whole) - len(replayed))

    def _awaits_replays(self, slot: SlotKey) -> bool:
        return any(self._unfinished[task] for task in self._stored[: self._stored_before[slot.task]])

    def _wait(self) -> bool:
        """Wait for news from another worker. Return False if none is working."""
        return self._changed.wait(LONGEST_IDLE_S) or bool(self._working)
