"""The runtimes that a config can choose from."""

from pytest_autogpt.core.config import Config
from pytest_autogpt.runtime.container.runtime import ContainerRuntime
from pytest_autogpt.runtime.host import HostRuntime
from pytest_autogpt.runtime.protocol import Repository, Runtime
from pytest_autogpt.runtime.sealed import SealedRuntime

RUNTIMES: list[type[Runtime]] = [
    SealedRuntime,
    ContainerRuntime,
    HostRuntime,
]


def open_runtime(repository: Repository, config: Config) -> Runtime:
    """Return the first runtime that the config chooses."""
    chosen = next(runtime for runtime in RUNTIMES if runtime.is_chosen(config))
    return chosen(repository, config)
