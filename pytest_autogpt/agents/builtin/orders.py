"""What passes between the preset and the agent's process: orders in, and lines of JSON out."""

import json
import threading
import time
from dataclasses import dataclass

from pytest_autogpt.core.config import Builtin, Price

KEY_VARIABLE = "AUTOGPT_BUILTIN_KEY"

_printing = threading.Lock()
_began = time.monotonic()


@dataclass(frozen=True, kw_only=True)
class Orders:
    """The goal and settings that the agent's process reads from standard input."""

    goal: str
    team: bool
    model: str
    effort: str
    settings: Builtin
    price: Price | None
    budget_usd: float
    test_cmd: str
    test_timeout: float
    scratch: str


class Stop(Exception):
    """The run must end here. Its edits are graded, unless the model was unavailable."""

    def __init__(self, message: str, flag: str = "", *, unavailable: bool = False) -> None:
        super().__init__(message)
        self.flag = flag
        self.unavailable = unavailable


def report(event: str, who: str, says: str = "", **facts: object) -> None:
    """Print an event as a line of JSON. It is flushed at once, so that a run's usage is known however it ends."""
    with _printing:
        seconds = round(time.monotonic() - _began, 1)
        line = json.dumps({"event": event, "who": who, "says": says, "at": seconds, **facts})
        print(line, flush=True)
