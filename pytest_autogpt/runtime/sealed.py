"""The runtime that seals, on this machine, every command that may run what an agent wrote."""

from pytest_autogpt.core.config import Config
from pytest_autogpt.core.errors import AutogptError
from pytest_autogpt.runtime.host import HostRuntime
from pytest_autogpt.runtime.protocol import Process
from pytest_autogpt.runtime.seal.mechanisms import NoSealError, mechanism_in_force


class SealedRuntime(HostRuntime):
    @staticmethod
    def is_chosen(config: Config) -> bool:
        return config.bench.runtime == "sealed"

    def check(self) -> None:
        """Refuse to start, rather than run anything unsealed."""
        try:
            mechanism_in_force()
        except NoSealError as error:
            raise AutogptError(
                f"{error}\n"
                'Fix one of these. Or, to run what agents write as yourself, set runtime = "host" under [bench].'
            ) from None

    def describe(self) -> list[str]:
        mechanism = mechanism_in_force()
        return [f"sealed by {mechanism.name}", *mechanism.gaps()]

    def _is_sealed(self, process: Process) -> bool:
        return process.purpose not in ("install", "service", "tool")
