"""The runtime that confines commands on this machine."""

from pytest_autogpt.core.config import Config
from pytest_autogpt.core.errors import AutogptError
from pytest_autogpt.runtime.confinement import confinement_problem
from pytest_autogpt.runtime.host import HostRuntime
from pytest_autogpt.runtime.protocol import Purpose


class SandboxRuntime(HostRuntime):
    @staticmethod
    def is_chosen(config: Config) -> bool:
        return config.bench.sandbox

    def check(self) -> None:
        """Refuse to start, rather than run anything unconfined."""
        if problem := confinement_problem():
            raise AutogptError(f"{problem}, or run without the sandbox.")

    def confines(self, purpose: Purpose) -> bool:
        """Services and our own installs run nothing that an agent wrote."""
        return purpose not in ("service", "tool")
