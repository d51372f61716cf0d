"""Telling a repository's tests from its source, and both from everything else."""

import posixpath
import re
from collections import defaultdict
from collections.abc import Callable, Collection, Iterator
from functools import cache
from typing import Literal

import pathspec

from pytest_autogpt.agents.files.names import is_agent_file
from pytest_autogpt.core.config import Bench
from pytest_autogpt.core.trees import File, Tree, folders_of
from pytest_autogpt.runners.registry import RUNNERS, runner_for
from pytest_autogpt.tasks.pytest_settings import SETTINGS_FILES, PytestSettings, settings_by_folder

Role = Literal["test", "source", "other"]
Reader = Callable[[list[str]], Tree]

# The test files of languages that have no runner of their own here.
_OTHER_TEST = (
    r"(test_[^/]*|[^/]*([_.](test|spec)|Tests?|Spec))"
    r"\.(sh|rb|php|java|kt|cs|c|cc|cpp|exs|lua|swift)"
)
_TEST_FOLDERS = {
    "tests",
    "testdata",
    "test_data",
    "test-data",
    "unittests",
    "unit_tests",
    "integration_tests",
    "__tests__",
    "__mocks__",
    "__snapshots__",
    "__fixtures__",
}
_MAYBE_TEST_FOLDER = re.compile(
    r"^(testing|specs?|e2e|t)$|(^|/)(test|tests[_-][^/]*|[^/]*[_-]tests)$",
    re.IGNORECASE,
)
_USUAL_TEST_MODULE = re.compile(r"(^|/)(test_[^/]*|[^/]*_tests?|tests)\.py$")
_NOT_RUNNABLE = re.compile(r"(^|/)(conftest\.py|__init__\.py|testdata/.*|node_modules/.*)$")
_ASIDE = re.compile(
    r"(docs?|examples?|benchmarks?|changelog\.d|\.[^/]*)/"  # Whatever is in these folders.
    r"|(samples?|changes|news\w*)/(?!.*\.py$)"  # These can also be packages.
)
_PROSE = re.compile(
    r"\.(md|rst|adoc)$"  # By its ending, or else by its name.
    r"|(^|/)(README|CHANGE|HISTORY|NEWS|AUTHORS|LICEN[CS]E|NOTICE)[A-Z]*(\.txt)?$"
)
_TOOLING = re.compile(
    r"(^|/)(\.[^/]*|[^/]*\.lock|[^/]*-lock\.\w+|[^/]*requirements[^/]*(/.*)?\.(txt|in)"
    r"|MANIFEST\.in|Makefile|pyproject\.toml|setup\.(py|cfg)|(tox|pytest|mypy)\.(ini|toml)"
    r"|noxfile\.py|package\.json|go\.(mod|sum)|pom\.xml|[^/]*\.gradle(\.kts)?|Cargo\.toml"
    r"|tsconfig[^/]*\.json|[^/]*\.config\.[cm]?[jt]s)$"
)
_RUNS_TESTS = re.compile(r"(^|/)(run_?tests?\w*|setup|noxfile)\.py$")
_IMPORT = re.compile(r"^[ \t]*(?:from ([\w.]+) )?import (\([^)]*\)|.*)", re.MULTILINE)


def is_sample(path: str) -> bool:
    """Return whether `path` is example or documentation material, other than prose and tooling."""
    return bool(_ASIDE.match(path)) and not is_prose(path) and not is_tooling(path)


def is_tooling(path: str) -> bool:
    return bool(_TOOLING.search(path)) or is_agent_file(path)


def is_prose(path: str) -> bool:
    return bool(_PROSE.search(path))


class Layout:
    """Gives each path a role: test, source or other.

    The config's globs decide. Otherwise the role goes by the path's name and by pytest's settings.
    """

    def __init__(self, tests: Bench, paths: Collection[str], read: Reader = lambda paths: {}) -> None:
        runner = runner_for(tests.test_cmd)
        known_patterns = dict.fromkeys(known.test_files for known in RUNNERS if known.test_files)
        any_runnable = "|".join([*known_patterns, _OTHER_TEST])
        own_runnable = "|".join(filter(None, [runner.test_files, runner.further_test_files]))
        self._test_name = re.compile(rf"(^|/)({any_runnable}|conftest\.py|test_[^/]*|[^/]*\.snap)$")
        self._runnable = re.compile(rf"(^|/)({own_runnable or any_runnable})$")
        self._code = runner.code_files
        self._test_globs = pathspec.GitIgnoreSpec.from_lines(tests.test_globs)
        self._source_globs = pathspec.GitIgnoreSpec.from_lines(tests.source_globs)

        # A command that we do not know, such as `make test`, may start pytest.
        if runner.name == "pytest" or not own_runnable:
            self._declared = _DeclaredTests(paths, read)
        else:
            self._declared = _DeclaredTests((), read)

        self._folders_with_tests: set[str] = set()
        for path in paths:
            is_test = self._test_name.search(path) or path in self._declared.modules_with_tests
            if is_test and _TEST_FOLDERS.isdisjoint(path.split("/")[:-1]):
                self._folders_with_tests.update(folders_of(path))
        markers = [path for path in paths if path.endswith("/__init__.py")]
        self._packages = set(map(posixpath.dirname, markers))
        self.role = cache(self._role)
        self.is_runnable = cache(self._is_runnable)
        self._is_test_folder = cache(self._folder_holds_tests)
        self._library = self.imported_by_source(paths, paths, read)

    def imported_by_source(self, among: Collection[str], paths: Collection[str], read: Reader) -> set[str]:
        """Return the modules `among` the project's `paths` that only seem to be tests.

        They are named like tests, but the project's source imports them.
        """
        suspects = set(filter(self._may_be_library, among))
        if not suspects:
            return set()
        top_folders = set(map(_top_folder, suspects))
        near = [path for path in paths if _top_folder(path) in top_folders]
        sources = list(filter(self._is_source_module, near))
        if not sources:
            return set()

        # Only a module that has one of these words can import a suspect.
        words = {"test"}
        for path in suspects:
            stem = posixpath.basename(path).removesuffix(".py")
            if "test" not in stem:
                words.add(stem)
        any_word = re.compile("|".join(map(re.escape, words)).encode(errors="replace"))
        imported: set[str] = set()
        for path, file in read(sources).items():
            if any_word.search(file.data):
                imported.update(_imports(path, file))
        return {path for path in suspects if not imported.isdisjoint(_names_of(path))}

    def _is_runnable(self, path: str) -> bool:
        """Return whether the test command can be given this file."""
        if self.role(path) != "test" or _NOT_RUNNABLE.search(path):
            return False
        if self._test_globs.match_file(path) and re.search(self._code, path):
            return True
        if _ASIDE.match(path):
            return False
        return bool(self._runnable.search(path)) or self._declared.names(path)

    def _role(self, path: str) -> Role:
        if self._test_globs.match_file(path):
            return "test"
        if path in self._library:
            return "source"
        if self._source_globs.match_file(path):
            # `src/` names a folder; it does not make source of the tests that sit beside the code.
            if self._is_named_like_a_test(path) and self._is_in_a_source_folder(path):
                return "test"
            return "source"
        if self._is_named_like_a_test(path):
            return "test"
        if any(map(self._is_test_folder, [*folders_of(path), path])):
            return "test"
        if _ASIDE.match(path) or _PROSE.search(path) or _TOOLING.search(path):
            return "other"
        return "source"

    def _is_named_like_a_test(self, path: str) -> bool:
        return bool(self._test_name.search(path)) or self._declared.singles_out(path)

    def _is_in_a_source_folder(self, path: str) -> bool:
        return any(self._source_globs.match_file(f"{folder}/x.py") for folder in folders_of(path))

    def _folder_holds_tests(self, folder: str) -> bool:
        name = folder.rpartition("/")[2].lower()
        if name in _TEST_FOLDERS or folder.lower() == "test" or folder in self._declared.folders:
            return True
        if folder == "fixtures":
            return folder not in self._packages
        # Libraries ship helpers as `testing` or `test`, so those names need test files to count.
        return bool(_MAYBE_TEST_FOLDER.search(folder)) and folder in self._folders_with_tests

    def _is_module_beside_source(self, path: str) -> bool:
        return path.endswith(".py") and not any(map(self._is_test_folder, folders_of(path)))

    def _may_be_library(self, path: str) -> bool:
        if not self._is_module_beside_source(path) or not self._is_named_like_a_test(path):
            return False
        return not path.endswith("conftest.py") and not self._test_globs.match_file(path)

    def _is_source_module(self, path: str) -> bool:
        if not self._is_module_beside_source(path) or self._is_named_like_a_test(path):
            return False
        # A script that runs the tests imports them too.
        return not _RUNS_TESTS.search(path)


class _DeclaredTests:
    """The tests that pytest's `python_files` setting names.

    The setting cannot be taken at its word. Projects set it to ``*.py`` to have doctests found or
    assertions rewritten in their source, and source that passed for a test would be given to the
    agent with the real fix in it. So what a file holds must bear the setting out.
    """

    def __init__(self, paths: Collection[str], read: Reader) -> None:
        self._settings: dict[str, PytestSettings] = {}
        self._modules_without_tests: set[str] = set()
        self.modules_with_tests: set[str] = set()
        self.folders: set[str] = set()
        """The folders that the setting takes whole, and that do hold tests rather than source."""

        settings_files = list(filter(_is_projects_own_settings_file, paths))
        if settings_files:
            self._settings = settings_by_folder(read(settings_files))
        if self._settings:
            self._look_into_modules(paths, read)

    def names(self, path: str) -> bool:
        """Return whether pytest would collect tests from this file, be it test or source."""
        if not self._settings or path in self._modules_without_tests:
            return False
        return self._settings_for(path).names(path)

    def singles_out(self, path: str) -> bool:
        """Return whether this file's name makes it a test, wherever it lies."""
        if not self._settings or path in self._modules_without_tests or _ASIDE.match(path):
            return False
        settings = self._settings_for(path)
        return settings.singles_out(path) and settings.is_searched(path)

    def _settings_for(self, path: str) -> PytestSettings:
        for folder in reversed(["", *folders_of(path)]):
            if folder in self._settings:
                return self._settings[folder]
        return PytestSettings()

    def _look_into_modules(self, paths: Collection[str], read: Reader) -> None:
        in_doubt = [path for path in paths if not _is_plainly_a_test(path) and self.names(path)]
        if not in_doubt:
            return
        modules_by_folder: dict[str, Tree] = defaultdict(dict)
        for path, file in read(in_doubt).items():
            settings = self._settings_for(path)
            if settings.finds_a_test_in(file.text):
                self.modules_with_tests.add(path)
            else:
                self._modules_without_tests.add(path)
            folder = settings.folder_taken_whole(path)
            if folder and _speaks_for(folder, path) and not settings.singles_out(path):
                modules_by_folder[folder][path] = file

        for folder, modules in modules_by_folder.items():
            with_tests = self.modules_with_tests.intersection(modules)
            if 2 * len(with_tests) >= len(modules) and _imports_from_outside(folder, modules, paths):
                self.folders.add(folder)


def _is_projects_own_settings_file(path: str) -> bool:
    """Return whether pytest reads settings from this file, other than those of a sample project."""
    folder, _, name = path.rpartition("/")
    if name not in SETTINGS_FILES or _ASIDE.match(path):
        return False
    for above in folders_of(folder):
        if posixpath.basename(above) in _TEST_FOLDERS or _MAYBE_TEST_FOLDER.search(above):
            return False
    return True


def _is_plainly_a_test(path: str) -> bool:
    return bool(_USUAL_TEST_MODULE.search(path)) and not _may_be_source_module(path)


def _speaks_for(folder: str, path: str) -> bool:
    """Return whether a module shows what `folder` holds.

    One that is marked as a test by its own name or subfolder does not: packages have those too.
    """
    if not _may_be_source_module(path) or _NOT_RUNNABLE.search(path):
        return False
    rest = path.removeprefix(f"{folder}/")
    if _USUAL_TEST_MODULE.search(rest):
        return False
    return not any(map(_MAYBE_TEST_FOLDER.search, folders_of(rest)))


def _may_be_source_module(path: str) -> bool:
    if not path.endswith(".py") or _ASIDE.match(path):
        return False
    return _TEST_FOLDERS.isdisjoint(path.split("/")[:-1])


def _imports_from_outside(folder: str, modules: Tree, paths: Collection[str]) -> bool:
    """Return whether the modules of `folder` import source that lies elsewhere in the project.

    A folder of tests does. A package that keeps its tests inside its modules does not.
    """
    imported: set[str] = set()
    for path, file in modules.items():
        imported.update(_imports(path, file))
    for path in filter(_may_be_source_module, paths):
        module = path.removesuffix(".py").removesuffix("/__init__")
        if f"{module}/".startswith(f"{folder}/") or f"{folder}/".startswith(f"{module}/"):
            continue
        if not imported.isdisjoint([*_names_of(f"{module}.py"), module.removeprefix("src/")]):
            return True
    return False


def _top_folder(path: str) -> str:
    return next(folders_of(path), "")


def _imports(path: str, file: File) -> Iterator[str]:
    """Yield what a module's imports could load: a path from the root, or a dotted name."""
    for origin, members in _IMPORT.findall(file.text):
        dots = len(origin) - len(origin.lstrip("."))
        folder = posixpath.join(posixpath.dirname(path), "../" * (dots - 1))
        for member in ("", *re.findall(r"[\w.]+", members)):
            name = f"{origin}.{member}".strip(".")
            yield posixpath.normpath(posixpath.join(folder, name.replace(".", "/"))) + ".py"
            if not dots:
                yield name


def _names_of(path: str) -> list[str]:
    """Return a module's path, and the dotted names with a package that it could have."""
    parts = path.removesuffix(".py").split("/")
    dotted_names = [".".join(parts[start:]) for start in range(len(parts) - 1)]
    return [path, *dotted_names]
