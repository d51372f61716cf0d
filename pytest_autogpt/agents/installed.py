"""Finding an agent's command-line program, and making sure that it can be confined."""

import shutil
import subprocess
from collections.abc import Sequence
from functools import cache
from pathlib import Path

from pytest_autogpt.core.errors import AutogptError


def find_program(name: str, package: str) -> Path:
    if program := shutil.which(name):
        return Path(program).absolute()
    raise AutogptError(
        f"The agent `{name}` is not on PATH. Install it with `npm install -g {package}`, "
        "or check your set-up at no cost with the agent `oracle`."
    )


@cache
def printed_by(program: Path, *args: str) -> str:
    try:
        done = subprocess.run([program, *args], stdin=subprocess.DEVNULL, capture_output=True, text=True, timeout=60)
    except (OSError, subprocess.TimeoutExpired) as error:
        raise AutogptError(f"{program} does not start: {error}. Install it again.") from None
    if done.returncode:
        raise AutogptError(f"`{program} {' '.join(args)}` failed: {done.stderr.strip()[-300:]}. Install it again.")
    # Some print their help as an error.
    return done.stdout.strip() or done.stderr.strip()


def require_flags(program: Path, help_args: Sequence[str], flags: Sequence[str], package: str) -> None:
    known = printed_by(program, *help_args).replace(",", " ").split()
    if missing := [flag for flag in flags if flag not in known]:
        raise AutogptError(
            f"This {program.name} ({printed_by(program, '--version')}) lacks {', '.join(missing)}, without "
            f"which it cannot be confined. Upgrade it: `npm install -g {package}@latest`."
        )
