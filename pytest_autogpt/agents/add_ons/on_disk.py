"""The settings of a snapshot that is built, which a user's hook may have changed."""

from collections.abc import Sequence
from pathlib import Path

from pytest_autogpt.agents.add_ons.finding import may_declare_add_ons
from pytest_autogpt.core.trees import File, Tree

STRIPPED = "Stripped from"

_PLACES = (
    *(".mcp.json", "opencode.json*", ".claude/**/*", ".codex/**/*", ".gemini/**/*", ".github/**/*"),
    *(".opencode/*", ".opencode/*/*", ".opencode/agent*/**/*"),
)


def declaring_files(snapshot: Path) -> Tree:
    """Return the files that may declare add-ons."""
    files = {}
    for place in (place for pattern in _PLACES for place in sorted(snapshot.glob(pattern))):
        path = place.relative_to(snapshot).as_posix()
        if may_declare_add_ons(path) and place.is_file() and place.resolve().is_relative_to(snapshot):
            files[path] = File(place.read_bytes())
    return files


def replace_file(place: Path, old: File, new: File) -> None:
    if new.data != old.data:
        # It may be a link to one of the project's own files.
        place.unlink()
        place.write_bytes(new.data)


def describe_stripped(path: str, stripped: Sequence[str]) -> list[str]:
    if not stripped:
        return []
    return [f"{STRIPPED} {path}, so that the agent stays confined: {', '.join(stripped)}."]
