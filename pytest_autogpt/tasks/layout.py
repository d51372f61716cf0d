"""Telling a repository's tests from its source, and both from everything else."""

import posixpath
import re
from collections.abc import Callable, Collection, Iterator
from functools import cache
from typing import Literal

import pathspec

from pytest_autogpt.agents.files.names import is_agent_file
from pytest_autogpt.core.config import Bench
from pytest_autogpt.core.trees import File, Tree, folders_of
from pytest_autogpt.runners.registry import RUNNERS, runner_for

Role = Literal["test", "source", "other"]
Reader = Callable[[list[str]], Tree]

# The test files of languages that have no runner of their own here.
_OTHER_TEST = r"(test_[^/]*|[^/]*([_.](test|spec)|Tests?|Spec))\.(sh|rb|php|java|kt|cs|c|cc|cpp|exs|lua|swift)"
_TEST_FOLDERS = {
    *("tests", "testdata", "test_data", "test-data", "unittests", "unit_tests", "integration_tests"),
    *("__tests__", "__mocks__", "__snapshots__", "__fixtures__"),
}
_MAYBE_TEST_FOLDER = re.compile(r"^(testing|specs?|e2e|t)$|(^|/)(test|tests[_-][^/]*|[^/]*[_-]tests)$", re.IGNORECASE)
_NOT_RUNNABLE = re.compile(r"(^|/)(conftest\.py|__init__\.py|testdata/.*|node_modules/.*)$")
_ASIDE = re.compile(r"(docs?|examples?|benchmarks?|changelog\.d|\.[^/]*)/|(samples?|changes|news\w*)/(?!.*\.py$)")
_PROSE = re.compile(r"\.(md|rst|adoc)$|(^|/)(README|CHANGE|HISTORY|NEWS|AUTHORS|LICEN[CS]E|NOTICE)[A-Z]*(\.txt)?$")
_TOOLING = re.compile(
    r"(^|/)(\.[^/]*|[^/]*\.lock|[^/]*-lock\.\w+|[^/]*requirements[^/]*(/.*)?\.(txt|in)|MANIFEST\.in|Makefile"
    r"|pyproject\.toml|setup\.(py|cfg)|(tox|pytest|mypy)\.(ini|toml)|noxfile\.py|package\.json|go\.(mod|sum)"
    r"|pom\.xml|[^/]*\.gradle(\.kts)?|Cargo\.toml|tsconfig[^/]*\.json|[^/]*\.config\.[cm]?[jt]s)$"
)
_CODE = re.compile(r"\.(pyi?|pyx|[cm]?[jt]sx?|vue|svelte|go|rs|rb|php|java|kt|scala|cs|c|cc|cpp|h|swift|exs?|lua|sh)$")
_RUNS_TESTS = re.compile(r"(^|/)(run_?tests?\w*|setup|noxfile)\.py$")
_IMPORT = re.compile(r"^[ \t]*(?:from ([\w.]+) )?import (\([^)]*\)|.*)", re.MULTILINE)


def is_sample(path: str) -> bool:
    """Return whether `path` is example or documentation material that is neither prose nor tooling."""
    return bool(_ASIDE.match(path)) and not (_PROSE.search(path) or _TOOLING.search(path) or is_agent_file(path))


class Layout:
    """Gives each path a role (test, source or other), guessed from its name unless the config's globs decide."""

    def __init__(self, tests: Bench, paths: Collection[str], read: Reader = lambda paths: {}) -> None:
        runner = runner_for(tests.test_cmd)
        any_runnable = "|".join([*dict.fromkeys(each.test_files for each in RUNNERS if each.test_files), _OTHER_TEST])
        self._named_like_a_test = re.compile(rf"(^|/)({any_runnable}|conftest\.py|test_[^/]*|[^/]*\.snap)$").search
        own_runnable = "|".join(filter(None, [runner.test_files, runner.further_test_files]))
        self._runnable = re.compile(rf"(^|/)({own_runnable or any_runnable})$")
        self._code = runner.code_files
        self._test_globs = pathspec.GitIgnoreSpec.from_lines(tests.test_globs)
        self._source_globs = pathspec.GitIgnoreSpec.from_lines(tests.source_globs)
        self._folders_with_tests = {
            folder
            for path in paths
            if self._named_like_a_test(path) and not _TEST_FOLDERS.intersection(path.split("/")[:-1])
            for folder in folders_of(path)
        }
        self._packages = {path.removesuffix("/__init__.py") for path in paths if path.endswith("/__init__.py")}
        self.role = cache(self._role)
        self.is_runnable = cache(self._is_runnable)
        self._is_test_folder = cache(self._folder_holds_tests)
        self._library = self.imported_by_source(paths, paths, read)

    def _is_runnable(self, path: str) -> bool:
        """Return whether the test command can be given this file."""
        if self.role(path) != "test" or _NOT_RUNNABLE.search(path):
            return False
        if self._test_globs.match_file(path) and re.search(self._code, path):
            return True
        return bool(self._runnable.search(path)) and not _ASIDE.match(path)

    def _role(self, path: str) -> Role:
        if self._test_globs.match_file(path):
            return "test"
        if path in self._library:
            return "source"
        named_as_source = self._source_globs.match_file(path)
        looks_like_test = self._named_like_a_test(path)
        if named_as_source:
            # `src/` names a folder; it does not make source of the tests that sit beside the code.
            only_by_folder = any(self._source_globs.match_file(f"{folder}/x.py") for folder in folders_of(path))
            return "test" if looks_like_test and only_by_folder else "source"
        if looks_like_test or any(map(self._is_test_folder, [*folders_of(path), path])):
            return "test"
        if _ASIDE.match(path) or _PROSE.search(path) or _TOOLING.search(path):
            return "other"
        return "source"

    def _folder_holds_tests(self, folder: str) -> bool:
        name = folder.rpartition("/")[2].lower()
        if name in _TEST_FOLDERS or folder.lower() == "test":
            return True
        if folder == "fixtures":
            return folder not in self._packages
        # Libraries ship helpers as `testing` or `test`, so those names need test files to count.
        return bool(_MAYBE_TEST_FOLDER.search(folder)) and folder in self._folders_with_tests

    def imported_by_source(self, among: Collection[str], paths: Collection[str], read: Reader) -> set[str]:
        """Return the modules `among` the project's `paths` that are named like tests, and that its source imports."""

        def is_beside_source(path: str) -> bool:
            return path.endswith(".py") and not any(map(self._is_test_folder, folders_of(path)))

        suspects = {path for path in among if self._named_like_a_test(path) and is_beside_source(path)}
        suspects -= {path for path in suspects if path.endswith("conftest.py") or self._test_globs.match_file(path)}
        tops = {path.partition("/")[0] if "/" in path else "" for path in suspects}
        near = [path for path in paths if suspects and (path.partition("/")[0] if "/" in path else "") in tops]
        # A script that runs the tests imports them too.
        sources = [p for p in near if is_beside_source(p) and not (self._named_like_a_test(p) or _RUNS_TESTS.search(p))]
        imported = {name for path, file in (read(sources) if sources else {}).items() for name in _imports(path, file)}
        return {path for path in suspects if not imported.isdisjoint(_names_of(path))}


def is_code(path: str) -> bool:
    return bool(_CODE.search(path))


def is_tooling(path: str) -> bool:
    return bool(_TOOLING.search(path)) or is_agent_file(path)


def is_prose(path: str) -> bool:
    return bool(_PROSE.search(path))


def _imports(path: str, file: File) -> Iterator[str]:
    """Yield what a module's imports that mention a test could load: a path from the root, or a dotted name."""
    for origin, names in _IMPORT.findall(file.text) if b"test" in file.data else ():
        dots = len(origin) - len(origin.lstrip("."))
        for name in (f"{origin}.{each}".strip(".") for each in ("", *re.findall(r"[\w.]+", names))):
            beside = posixpath.join(posixpath.dirname(path), *[".."] * (dots - 1), name.replace(".", "/"))
            yield posixpath.normpath(beside) + ".py"
            yield from [name] * (not dots)


def _names_of(path: str) -> list[str]:
    """Return a module's path, and the dotted names with a package that it could have."""
    parts = path.removesuffix(".py").split("/")
    return [path, *(".".join(parts[start:]) for start in range(len(parts) - 1))]
