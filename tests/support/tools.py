"""Running uv on this machine, outside any trial."""

from pytest_autogpt.core.config import Config
from pytest_autogpt.runtime.host import HostRuntime
from pytest_autogpt.runtime.protocol import Repository
from pytest_autogpt.runtime.python.uv import Uv


def uv_in(folder, variables=None):
    return Uv(HostRuntime(Repository(root=folder), Config()), folder, variables or {})
