"""Telling what evolution has promoted into a file of instructions from what the team wrote."""

import re
from pathlib import Path

from pytest_autogpt.core.config import FOLDER

ORIGINAL_FILE = "original.txt"
"""The file of a cut that holds the text which it replaces."""
BLOCK = r"<!-- autogpt:begin (?P<name>\S+) -->.*?<!-- autogpt:end (?P=name) -->"
_BLOCK_WITH_NEWLINES = re.compile(rf"(?P<before>\n?){BLOCK}(?P<after>\n?)", re.DOTALL)


def without_promotions(text: str, root: Path) -> str:
    """Return a file's text without the rules that were promoted into it, and with the parts that were cut."""

    def restored(block: re.Match[str]) -> str:
        original = root / FOLDER / "skills" / Path(block["name"]).name / ORIGINAL_FILE
        if not original.is_file():
            return ""
        return block["before"] + original.read_text("utf-8", "replace").strip("\n") + block["after"]

    return _BLOCK_WITH_NEWLINES.sub(restored, text)
