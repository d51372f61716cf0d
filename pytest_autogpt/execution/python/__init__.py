"""The Python that a snapshot's commands run on, and its dependencies."""

from pytest_autogpt.execution.python.catalogues import compile_catalogues
from pytest_autogpt.execution.python.dated import DatedEnvironments, dates_to_try
from pytest_autogpt.execution.python.interpreter import Interpreter, current_interpreter
from pytest_autogpt.execution.python.project import ProjectBuilder
from pytest_autogpt.execution.python.roots import import_roots
from pytest_autogpt.execution.python.thin import ThinEnvironment
from pytest_autogpt.execution.python.uv import Uv, cache_root, uv_binary

__all__ = [
    "DatedEnvironments",
    "Interpreter",
    "ProjectBuilder",
    "ThinEnvironment",
    "Uv",
    "cache_root",
    "compile_catalogues",
    "current_interpreter",
    "dates_to_try",
    "import_roots",
    "uv_binary",
]
