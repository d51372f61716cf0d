"""Choosing the strongest mechanism that works on this machine."""

import os
import sys
from functools import cache

from pytest_autogpt.core.errors import AutogptError
from pytest_autogpt.core.workspace import Workspace
from pytest_autogpt.runtime.protocol import Process
from pytest_autogpt.runtime.seal.bubblewrap import Bubblewrap
from pytest_autogpt.runtime.seal.landlock import Landlock
from pytest_autogpt.runtime.seal.policy import ROOT, FileRules, Mechanism, Network, Policy
from pytest_autogpt.runtime.seal.seatbelt import Seatbelt

MECHANISMS: list[Mechanism] = [Seatbelt()] if sys.platform == "darwin" else [Bubblewrap(), Landlock()]

_PROBE_TIMEOUT_S = 60


class NoSealError(AutogptError):
    """Nothing on this machine can confine a command."""


def mechanism_in_force() -> Mechanism:
    return _first_that_works(tuple(MECHANISMS), os.environ.get("PATH", ""))


@cache
def _first_that_works(mechanisms: tuple[Mechanism, ...], path: str) -> Mechanism:
    """`path` decides which programs are found, so the result is kept for each."""
    problems = []
    for mechanism in mechanisms:
        problem = mechanism.problem() or _failure_of(mechanism)
        if not problem:
            return mechanism
        problems.append(f"  {mechanism.name}: {problem}")
    raise NoSealError("\n".join(["Nothing on this machine can seal a command.", *problems]))


def _failure_of(mechanism: Mechanism) -> str:
    with Workspace.create() as workspace:
        process = Process(
            purpose="tests",
            argv=["/bin/sh", "-c", ":"],
            cwd=workspace.code,
            env={},
            logs=workspace.logs,
            timeout=_PROBE_TIMEOUT_S,
        )
        files = FileRules(hidden=(), readable=[ROOT], writable=[workspace.code])
        try:
            done = mechanism.run(process, Policy(files=files, variables={}, network=Network()))
        except AutogptError as error:
            return str(error)
    if done.ok:
        return ""
    return done.output.strip() or f"exit status {done.exit_code}"
