"""What is assumed of a test command that starts no runner which we know."""

from collections.abc import Collection

from pytest_autogpt.runners.base import TestRunner
from pytest_autogpt.runners.node import NodeRunner
from pytest_autogpt.runners.pytest import Pytest


class GenericRunner(TestRunner):
    """A script or a make target may hide a Python or JavaScript runner, so the files of both are protected."""

    own_files = f"{Pytest.own_files}|{NodeRunner.own_files}"

    def protected_modules(self, own: set[str], imported: Collection[str]) -> set[str]:
        return Pytest().protected_modules(own, imported)
