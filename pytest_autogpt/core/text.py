"""Small pieces of terminal text."""

import re
from collections.abc import Sequence

_CONTROL = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


def printable(text: str) -> str:
    """Escape control characters, so that commit messages and agents' output cannot drive the terminal."""
    return _CONTROL.sub(lambda control: ascii(control[0])[1:-1], text.replace("\r\n", "\n"))


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def first_few(items: Sequence[str], most: int = 5) -> str:
    """Return the first items with commas between them, and say how many more there are."""
    listed = ", ".join(items[:most])
    if len(items) > most:
        listed += f" and {len(items) - most:,} more"
    return listed


def dollars(amount: float | None) -> str:
    if amount is None:
        return "unknown"
    return f"${amount:,.2f}" if amount == 0 or amount >= 0.01 else f"${amount:.4f}"


def percent(rate: float | None) -> str:
    return "-" if rate is None else f"{rate:.0%}"


def points(difference: float) -> str:
    """Format a difference between two rates as signed percentage points."""
    return f"{round(100 * difference):+d}".replace("+0", "0")


def seconds(duration: float | None) -> str:
    return "-" if duration is None else f"{duration:.1f}s" if duration < 100 else f"{duration:.0f}s"


def columns(rows: Sequence[Sequence[str]], least_widths: Sequence[int] = ()) -> list[str]:
    """Lay out `rows` as lines of a table, with the first column aligned left and the figures aligned right."""
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    widths[: len(least_widths)] = map(max, widths, least_widths)
    return ["  ".join([row[0].ljust(widths[0]), *map(str.rjust, row[1:], widths[1:])]) for row in rows]


def one_line(text: str, length: int = 200) -> str:
    text = " ".join(text.split())
    return text if len(text) <= length else text[: length - 3] + "..."
