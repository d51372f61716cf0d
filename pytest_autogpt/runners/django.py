"""Django's own runner. A project that tests with pytest-django is left to pytest."""

import re
from collections.abc import Iterator
from pathlib import Path

from pytest_autogpt.core.trees import File, Tree
from pytest_autogpt.runners.base import starts_program
from pytest_autogpt.runners.unittest import Unittest
from pytest_autogpt.runtime.python.declared_variables import DECLARING, SETTINGS, declared_variables

_MAY_NAME_PYTEST = (
    "pyproject.toml",
    "setup.*",
    "tox.ini",
    "pytest.ini",
    "Pipfile",
    "*requirements*.*",
    "requirements/*.*",
)
_USES_PYTEST = re.compile(r"pytest[-_]django|\[(tool[.:])?pytest")
_SETTINGS_FILE = re.compile(r"(^|/)settings[^/]*(/[^/]*)?\.py$")
_RUNNER_MODULE = re.compile(r"""^TEST_RUNNER\s*=\s*["']([\w.]+)\.\w+["']""", re.MULTILINE)


class Django(Unittest):
    name = "django"
    needs_variables = (SETTINGS,)

    def recognises(self, test_cmd: str) -> bool:
        return starts_program(test_cmd, r"(manage\.py|django|django-admin)\s+test")

    def files_named_in(self, tree: Tree) -> Iterator[str]:
        """The settings are source, since a fix may add an app. But they can name a runner of their own."""
        for path in filter(_SETTINGS_FILE.search, tree):
            for module in _RUNNER_MODULE.findall(tree[path].text):
                yield module.replace(".", "/") + ".py"

    def detect(self, root: Path) -> tuple[str, str] | None:
        if any(_USES_PYTEST.search(file.text) for file in _read(root, _MAY_NAME_PYTEST).values()):
            return None
        if SETTINGS not in declared_variables(_read(root, DECLARING)):
            return None
        if (root / "manage.py").exists():
            return "python manage.py test --noinput {tests}", ""
        return "python -m django test --noinput {tests}", ""


def _read(root: Path, patterns: tuple[str, ...]) -> Tree:
    files: Tree = {}
    for pattern in patterns:
        for path in root.glob(pattern):
            if path.is_file():
                files[path.relative_to(root).as_posix()] = File(path.read_bytes())
    return files
