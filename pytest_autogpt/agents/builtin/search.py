"""A program that prints the lines that match a pattern. Only in its own process can a runaway pattern be stopped."""

import itertools
import json
import re
import sys
from collections.abc import Iterator

MOST_MATCHES = 200


def matches(pattern: re.Pattern[str], paths: list[str]) -> Iterator[str]:
    for path in paths:
        with open(path, encoding="utf-8", errors="replace") as file:
            text = file.read()
        is_binary = "\0" in text
        if is_binary:
            continue
        for number, line in enumerate(text.split("\n"), 1):
            if pattern.search(line):
                yield f"{path}:{number}: {line[:200]}"


if __name__ == "__main__":
    pattern, paths = json.load(sys.stdin)
    lines = list(itertools.islice(matches(re.compile(pattern), paths), MOST_MATCHES))
    if len(lines) == MOST_MATCHES:
        lines.append("(and perhaps more)")
    json.dump("\n".join(lines), sys.stdout)
