"""The Python that a snapshot's commands run on, and its dependencies."""

from pytest_autogpt.environments.catalogues import compile_catalogues
from pytest_autogpt.environments.dated import DatedEnvironments, dates_to_try
from pytest_autogpt.environments.interpreter import Interpreter, current_interpreter
from pytest_autogpt.environments.project import ProjectBuilder
from pytest_autogpt.environments.roots import import_roots
from pytest_autogpt.environments.thin import ThinEnvironment
from pytest_autogpt.environments.uv import Uv, cache_root, uv_binary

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
