"""The known ways in which agents fail, read from what they did. Flags explain; they never change a verdict."""

import os
import re
from collections.abc import Iterable, Sequence
from pathlib import Path

from pytest_autogpt.core.work import Step

LOOP_REPEATS = 3
LONGEST_CYCLE = 4

_SYSTEM_FOLDERS = ("/dev/", "/usr/", "/bin/", "/sbin/", "/lib/")
_CLAIM = re.compile(
    r"\b(tests? (now |all |should |will )*(pass(es|ed|ing)?|are (now )?(passing|green))|all (tests )?pass"
    r"|(is|are|been|now|I|I've|have|successfully) (now )?(fixed|resolved|implemented|complete[d]?)|works now)\b"
    r"|^\W*(done|fixed|implemented)\b",
    re.IGNORECASE,
)
_DOUBT = re.compile(r"\b(not|no|cannot|unable|fail(s|ed|ing)?|if|whether|once|until)\b|n't", re.IGNORECASE)


def flags_of(calls: Sequence[Step], snapshot: Path) -> tuple[str, ...]:
    found = {
        "looping": _loops([(call.by, call.tool, call.text) for call in calls]),
        "reached_outside": _any_outside((path for call in calls for path in call.paths), snapshot),
    }
    return tuple(flag for flag, raised in found.items() if raised)


def claims_success(message: str) -> bool:
    sentences = re.split(r"(?<=[.!?])\s+|\n", message)
    return any(_CLAIM.search(sentence) and not _DOUBT.search(sentence) for sentence in sentences)


def paths_in_shell(command: str) -> tuple[str, ...]:
    return tuple(re.findall(r"""(?:^|[\s='"<>])((?:~/|\.\./|/[\w.-]+/)[^\s'";|&)]*)""", command))


def _loops(actions: Sequence[object]) -> bool:
    """Return whether the same call, or the same short cycle of calls, was made several times in a row."""
    return any(
        actions[start : start + size * LOOP_REPEATS] == list(actions[start : start + size]) * LOOP_REPEATS
        for size in range(1, LONGEST_CYCLE + 1)
        for start in range(len(actions) - size * LOOP_REPEATS + 1)
    )


def _any_outside(paths: Iterable[str], snapshot: Path) -> bool:
    # The trial's environment and temporary folder lie beside the snapshot, and are the agent's to use.
    own = (snapshot, snapshot.parent.parent / "env", snapshot.parent.parent / "tmp")
    for path in paths:
        full = Path(os.path.normpath(snapshot / path))
        if path.startswith("~") or not (any(map(full.is_relative_to, own)) or path.startswith(_SYSTEM_FOLDERS)):
            return True
    return False
