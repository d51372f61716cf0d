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


def small_history(root, assets, tasks=1):
    """Make a repository whose tasks have shell tests. `assets` gives the size of each further, random file."""

    def commit(message):
        subprocess.run(["git", "-c", "core.compression=0", "add", "."], cwd=root, check=True)
        who = ["-c", "user.name=A", "-c", "user.email=a@a.invalid", "-c", "gc.auto=0"]
        subprocess.run(["git", *who, "commit", "-qm", message], cwd=root, check=True)

    subprocess.run(["git", "init", "--quiet", root], check=True)
    for name in ("tests", ".autogpt", *{os.path.dirname(path) for path in assets}):
        (root / name).mkdir(parents=True, exist_ok=True)
    for path, size in assets.items():
        (root / path).write_bytes(os.urandom(size))
    (root / ".autogpt/config.toml").write_text('[bench]\ntest_cmd = "sh {tests}"\nregression = "none"\n')
    commit("Start")
    for number in range(tasks):
        (root / f"state{number}.py").write_text("1\n")
        (root / f"tests/test_{number}.sh").write_text(f"grep -q 1 state{number}.py\n")
        commit(f"Set state {number}")
    return root
