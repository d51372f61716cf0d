"""Keeping a long step from being silent."""

import contextlib
import threading
import time
from collections.abc import Callable, Iterator

QUIET_S = 5
"""How long any work may be silent."""


@contextlib.contextmanager
def heartbeat(say: Callable[[str], None], doing: str) -> Iterator[Callable[[str], None]]:
    """Say every few seconds what is going on. Yield a function by which the caller names each next activity."""
    activity = [doing]
    began = time.monotonic()
    ended = threading.Event()

    def beat() -> None:
        while not ended.wait(QUIET_S):
            say(f"{activity[-1]}, after {time.monotonic() - began:.0f}s")

    thread = threading.Thread(target=beat, daemon=True)
    thread.start()
    try:
        yield activity.append
    finally:
        ended.set()
        thread.join()
