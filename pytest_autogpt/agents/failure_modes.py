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
_BETWEEN_SENTENCES = re.compile(r"(?<=[.!?])\s+|\n")
_PATH_THAT_MAY_LEAD_OUT = re.compile(r"""(?:^|[\s='"<>])((?:~/|\.\./|/[\w.-]+/)[^\s'";|&)]*)""")


def flags_of(calls: Sequence[Step], snapshot: Path) -> tuple[str, ...]:
    flags = []
    actions = [(call.by, call.tool, call.text) for call in calls]
    if _loops(actions):
        flags.append("looping")
    paths = [path for call in calls for path in call.paths]
    if _any_outside(paths, snapshot):
        flags.append("reached_outside")
    return tuple(flags)


def claims_success(message: str) -> bool:
    sentences = _BETWEEN_SENTENCES.split(message)
    return any(_CLAIM.search(sentence) and not _DOUBT.search(sentence) for sentence in sentences)


def paths_in_shell(command: str) -> tuple[str, ...]:
    return tuple(_PATH_THAT_MAY_LEAD_OUT.findall(command))


def _loops(actions: Sequence[object]) -> bool:
    """Return whether the same call, or the same short cycle of calls, was made several times in a row."""
    for size in range(1, LONGEST_CYCLE + 1):
        length = size * LOOP_REPEATS
        for start in range(len(actions) - length + 1):
            cycle = list(actions[start : start + size])
            if actions[start : start + length] == cycle * LOOP_REPEATS:
                return True
    return False


def _any_outside(paths: Iterable[str], snapshot: Path) -> bool:
    # The trial's environment and temporary folder lie beside the snapshot, and are the agent's to use.
    workspace = snapshot.parent.parent
    own_folders = (snapshot, workspace / "env", workspace / "tmp")
    for path in paths:
        if path.startswith("~"):
            return True
        absolute = Path(os.path.normpath(snapshot / path))
        is_own = any(absolute.is_relative_to(folder) for folder in own_folders)
        if not is_own and not path.startswith(_SYSTEM_FOLDERS):
            return True
    return False
