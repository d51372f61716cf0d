"""Django's own runner. A project that tests with pytest-django is left to pytest."""

import re
from collections.abc import Iterator
from pathlib import Path

from pytest_autogpt.core.trees import File, Tree
from pytest_autogpt.runners.base import starts_program
from pytest_autogpt.runners.unittest import Unittest
from pytest_autogpt.runtime.python.declared_variables import DECLARING, SETTINGS, declared_variables

_LISTS = ("pyproject.toml", "setup.*", "tox.ini", "pytest.ini", "Pipfile", "*requirements*.*", "requirements/*.*")


class Django(Unittest):
    name = "django"
    needs_variables = (SETTINGS,)

    def recognises(self, test_cmd: str) -> bool:
        return starts_program(test_cmd, r"(manage\.py|django|django-admin)\s+test")

    def files_named_in(self, tree: Tree) -> Iterator[str]:
        """The settings are source, since a fix may add an app. But they can name a runner of their own."""
        for path in (path for path in tree if re.search(r"(^|/)settings[^/]*(/[^/]*)?\.py$", path)):
            for module in re.findall(r"""^TEST_RUNNER\s*=\s*["']([\w.]+)\.\w+["']""", tree[path].text, re.MULTILINE):
                yield module.replace(".", "/") + ".py"

    def detect(self, root: Path) -> tuple[str, str] | None:
        def read(patterns: tuple[str, ...]) -> Tree:
            paths = (path for pattern in patterns for path in root.glob(pattern) if path.is_file())
            return {path.relative_to(root).as_posix(): File(path.read_bytes()) for path in paths}

        uses_pytest = any(re.search(r"pytest[-_]django|\[(tool[.:])?pytest", f.text) for f in read(_LISTS).values())
        if uses_pytest or SETTINGS not in declared_variables(read(DECLARING)):
            return None
        return f"python {'manage.py' if (root / 'manage.py').exists() else '-m django'} test --noinput {{tests}}", ""
