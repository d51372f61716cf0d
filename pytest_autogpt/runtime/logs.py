"""Commands' output: keeping it within a size, and finding the line that explains a failure."""

import re

LOG_LIMIT = 10_000_000

MISSING_DEPENDENCY = re.compile(
    r"No module named|fixture '.*' not found|PackageNotFoundError|DistributionNotFound"
    r"|Cannot find (module|package)|: (command )?not found"
)
_ERROR_LINE = re.compile(
    r"\w*(Error|Exception|Warning)\b|\berror\b|^ERROR|^assert |\.go:\d+:\d+: |not found", re.IGNORECASE
)


def capped(data: bytes) -> bytes:
    """Return the start and end of a log that was put together from several."""
    if len(data) <= LOG_LIMIT:
        return data
    half = LOG_LIMIT // 2 - 100
    notice = b"\n[... %d bytes left out ...]\n" % (len(data) - 2 * half)
    return data[:half] + notice + data[-half:]


def without_colour(log: str) -> str:
    return re.sub(r"\x1b\[[\d;]*m", "", log)


def decisive_line(log: str) -> str:
    """Return the line of `log` that best explains a failure."""
    lines = []
    for line in log.splitlines():
        if line.strip() and "A complete log of this run" not in line:
            lines.append(line.strip().removeprefix("E ").strip())
    if not lines:
        return "no output"
    for pattern in (MISSING_DEPENDENCY, _ERROR_LINE):
        for line in reversed(lines):
            if pattern.search(line):
                return line
    return lines[-1]
