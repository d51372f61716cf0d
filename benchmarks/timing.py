"""What the speed benchmarks share."""

import os
import subprocess
import sys
import time
from typing import NamedTuple

AUTOGPT = [sys.executable, "-m", "pytest_autogpt.cli"]


class Timed(NamedTuple):
    seconds: float
    megabytes: float
    """Of the largest process."""
    output: str


class Row(NamedTuple):
    work: str
    seconds: float
    other: float | None = None
    other_name: str = ""


def timed(argv, cwd):
    # As on a user's machine, where Python keeps what it has compiled.
    env = {name: value for name, value in os.environ.items() if name != "PYTHONDONTWRITEBYTECODE"}
    began = time.monotonic()
    with subprocess.Popen(argv, cwd=cwd, env=env, stdout=subprocess.PIPE, stderr=subprocess.STDOUT) as process:
        output = process.stdout.read()
        _, status, usage = os.wait4(process.pid, 0)
    seconds, text = time.monotonic() - began, output[-5000:].decode(errors="replace")
    if status:
        sys.exit(f"{argv} failed:\n{text}")
    return Timed(seconds, usage.ru_maxrss / (1e6 if sys.platform == "darwin" else 1e3), text)


def clone(repository, target):
    subprocess.run(["git", "clone", "--quiet", repository, target], check=True)
    return target


def print_table(rows):
    print("| work | ours | against | ratio |\n|---|---:|---|---:|")
    for row in rows:
        against = f"{row.other:.2f} s, {row.other_name} | {row.seconds / row.other:.2f}" if row.other else " |"
        print(f"| {row.work} | {row.seconds:.{2 if abs(row.seconds) >= 0.1 else 3}f} s | {against} |", flush=True)
