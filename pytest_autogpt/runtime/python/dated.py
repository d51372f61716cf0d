"""Environments as of a commit's date: resolved with uv, cached by what was resolved, and shared."""

import contextlib
import itertools
import re
import shutil
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from datetime import date, timedelta
from pathlib import Path

from filelock import FileLock
from packaging.utils import canonicalize_name

from pytest_autogpt.core.errors import AutogptError, OfflineError, SetupError
from pytest_autogpt.core.files import write_whole
from pytest_autogpt.core.keys import digest
from pytest_autogpt.core.records import Environment, Task
from pytest_autogpt.core.serialization import from_json, to_json
from pytest_autogpt.core.trees import Tree
from pytest_autogpt.runtime.interpreter import Interpreter
from pytest_autogpt.runtime.protocol import Runtime
from pytest_autogpt.runtime.python.project import is_buildable
from pytest_autogpt.runtime.python.pythons import Pythons, preferred_minors
from pytest_autogpt.runtime.python.requirements import Requirements, find_requirements, project_of
from pytest_autogpt.runtime.python.uv import Uv

MOST_PYTHONS = 3

_UNDATED = re.compile(r"(\w[\w.-]*?)-\d\S* is missing an upload date")


def dates_to_try(task: Task) -> list[str]:
    """Return the dates to resolve dependencies at: the day after the commit, later ones, then "" for no limit.

    A release from the commit's time may be broken or gone, and some indexes record no dates at all.
    """
    committed = date.fromisoformat(task.date[:10])
    days = [committed + timedelta(days=1)]
    for delay in (180, 730):
        later = committed + timedelta(days=delay)
        if later < date.today():
            days.append(later)
    dates = [f"{day}T00:00:00Z" for day in days]
    return [*dates, ""]


class DatedEnvironments:
    """Makes and caches environments as of commits' dates. Each process has one instance."""

    def __init__(self) -> None:
        self._pythons = Pythons()
        self._offline: OfflineError | None = None

    def candidates(
        self, task: Task, tree: Tree, uv: Uv, build: Callable[[Path], Tree]
    ) -> Iterator[Environment | SetupError]:
        """Yield ready environments for the real fix's `tree`, likeliest first, and an error for each that failed."""
        try:
            if self._offline:
                raise self._offline
            yield from self._candidates(task, tree, uv, build)
        except OfflineError as error:
            self._offline = error
            yield error

    def provide(self, environment: Environment, uv: Uv) -> Interpreter:
        """Return the environment's interpreter, first installing its pinned packages if it is not in the cache."""
        folder = uv.runtime.cache() / "envs" / digest([environment.python, environment.pins])
        folder.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(f"{folder}.lock"):
            if not (folder / "ready").exists() or _has_lost_its_python(folder, uv.runtime):
                python = self._python(environment.python, uv)
                shutil.rmtree(folder, ignore_errors=True)
                try:
                    self._install(environment, python, folder, uv)
                except BaseException:
                    shutil.rmtree(folder, ignore_errors=True)
                    raise
        return uv.runtime.probe(folder / "bin/python")

    def of_tools(self, wanted: Requirements, version: str, dates: list[str], uv: Uv) -> Environment:
        """Return a ready environment of Python `version` with these packages, as of the first date that works.

        A pin is never given up, since another version of a tool has other rules.
        """
        known = uv.runtime.cache() / "tools" / f"{digest([wanted, version, dates])}.json"
        if known.exists():
            return from_json(known.read_text(), Environment)
        if self._offline:
            raise self._offline
        blank = Environment(kind="dated", python=version, indexes=wanted.indexes)
        try:
            made = self._make(blank, [(wanted, as_of) for as_of in dates], self._python(version, uv), uv)
        except OfflineError as error:
            self._offline = error
            raise
        if isinstance(made, SetupError):
            raise made
        write_whole(known, to_json(made).encode())
        return made

    def _python(self, version: str, uv: Uv) -> Path:
        if python := self._pythons.find(version, uv):
            return python
        raise SetupError(f"Python {version} is not at hand. Install it, or let uv get it.")

    def _candidates(
        self, task: Task, tree: Tree, uv: Uv, build: Callable[[Path], Tree]
    ) -> Iterator[Environment | SetupError]:
        if is_buildable(tree):
            declaring = tree
        else:
            declaring = project_of(tree, task.source_files)
        minors = preferred_minors(declaring, date.fromisoformat(task.date[:10]), task.prompt)
        pythons = itertools.islice(self._pythons_at_hand(minors, uv), MOST_PYTHONS)
        seen = set()
        for rank, (version, python) in enumerate(pythons):
            products: Tree = {}
            with _unless_offline() as failure:
                if is_buildable(tree):
                    products = build(python)
            yield from failure
            metadata = _metadata_in(products)
            widths = [False]
            if rank == 0:
                widths.append(True)
            for wide in widths:
                try:
                    wanted = find_requirements(declaring, metadata, wide=wide)
                except (AttributeError, TypeError, KeyError) as error:
                    yield SetupError(f"this commit declares its dependencies in a shape that is not valid ({error})")
                    wanted = find_requirements({}, metadata, wide=wide)
                if (version, wanted) in seen:
                    continue
                seen.add((version, wanted))
                blank = Environment(kind="dated", python=version, indexes=wanted.indexes, build=bool(products))
                yield self._make(blank, _resolutions_to_try(wanted, dates_to_try(task)), python, uv)
        if not seen:
            yield SetupError("no Python that this commit supports is at hand")

    def _pythons_at_hand(self, minors: list[int], uv: Uv) -> Iterator[tuple[str, Path]]:
        for minor in minors:
            version = f"3.{minor}"
            if python := self._pythons.find(version, uv):
                yield version, python

    def _make(
        self, blank: Environment, resolutions: list[tuple[Requirements, str]], python: Path, uv: Uv
    ) -> Environment | SetupError:
        errors: list[SetupError] = []
        for requirements, as_of in resolutions:
            with _unless_offline() as failure:
                pins, undated = _resolve_as_dated_as_can_be(requirements, as_of, python, uv)
                environment = replace(blank, as_of=as_of, pins=pins, undated=undated)
                self.provide(environment, uv)
                return environment
            errors += failure
        return errors[0]

    def _install(self, environment: Environment, python: Path, folder: Path, uv: Uv) -> None:
        uv.run("venv", "--no-project", f"--python={python}", folder)
        pins = uv.scratch / "pins.txt"
        _write_lines(pins, [*environment.indexes, *environment.pins])
        # Compiled now, or old packages warn on import, which `filterwarnings = error` makes fatal.
        options = ["--no-deps", "--compile-bytecode", f"--python={folder}/bin/python"]
        uv.run("pip", "install", *options, *_limit(environment.as_of, environment.undated), "-r", pins)
        (folder / "ready").touch()


def install_added(environment: Environment, project: str, as_of: str, prefix: Path, uv: Uv) -> None:
    """Install the requirements that a patch declared. Only wheels are taken, and never a release of the project."""
    _write_lines(uv.scratch / "added.txt", [*environment.indexes, *environment.added])
    _write_lines(uv.scratch / "locked.txt", environment.pins)
    _write_lines(uv.scratch / "excluded.txt", [project])
    options = [
        "--only-binary=:all:",
        "--constraints=locked.txt",
        "--excludes=excluded.txt",
        f"--python={prefix}/bin/python",
    ]
    try:
        with _unless_offline() as failure:
            uv.run("pip", "install", "-r", "added.txt", *options, *_limit(as_of))
        if failure:
            uv.run("pip", "install", "-r", "added.txt", *options)
    except OfflineError as error:
        # This is no failure of the patch's.
        raise AutogptError(f"The patch needs {', '.join(environment.added)}, but {error}.") from None


def _has_lost_its_python(folder: Path, runtime: Runtime) -> bool:
    try:
        runtime.probe(folder / "bin/python")
    except SetupError:
        return True
    return False


def _metadata_in(products: Tree) -> str:
    for name, file in products.items():
        if name.endswith("-info/METADATA"):
            return file.text
    return ""


def _resolutions_to_try(wanted: Requirements, dates: list[str]) -> list[tuple[Requirements, str]]:
    """Return pairs of requirements and a date: as declared at the first date, then unpinned at each."""
    forms = (wanted, wanted.indexed())
    attempts = [(form, dates[0]) for form in forms]
    for as_of in dates:
        attempts += [(form.unpinned(), as_of) for form in forms]
    return list(dict.fromkeys(attempts))


def _write_lines(path: Path, lines: Iterable[str]) -> None:
    path.write_text("".join(f"{line}\n" for line in lines))


@contextlib.contextmanager
def _unless_offline() -> Iterator[list[SetupError]]:
    """Collect a SetupError that another attempt might get round into the yielded list. An OfflineError is raised."""
    failure: list[SetupError] = []
    try:
        yield failure
    except OfflineError:
        raise
    except SetupError as error:
        failure.append(error)


def _resolve_as_dated_as_can_be(
    requirements: Requirements, as_of: str, python: Path, uv: Uv
) -> tuple[tuple[str, ...], tuple[str, ...]]:
    """Return the pins, and the packages for which the date was waived, because their index gives no upload times."""
    undated: set[str] = set()
    while True:
        try:
            waived = tuple(sorted(undated))
            pins = _resolve(requirements, _limit(as_of, waived), python, uv)
            return pins, waived
        except SetupError as error:
            reported = {canonicalize_name(name) for name in _UNDATED.findall(error.log)}
            if reported <= undated:
                raise
            undated |= reported


def _resolve(requirements: Requirements, limit: list[str], python: Path, uv: Uv) -> tuple[str, ...]:
    _write_lines(uv.scratch / "wanted.txt", [*requirements.indexes, *requirements.lines])
    _write_lines(uv.scratch / "locked.txt", requirements.locked)
    # A test dependency may itself depend on the project, whose releases hold the answer.
    _write_lines(uv.scratch / "excluded.txt", [requirements.project])
    options = ["--no-header", "--no-annotate", "--constraints=locked.txt", "--excludes=excluded.txt"]
    pins = uv.run("pip", "compile", "wanted.txt", *options, f"--python={python}", *limit)
    return tuple(line for line in pins.splitlines() if line and not line.startswith(("#", "-")))


def _limit(as_of: str, undated: Iterable[str] = ()) -> list[str]:
    if not as_of:
        return []
    waivers = [f"--exclude-newer-package={name}=false" for name in undated]
    return [f"--exclude-newer={as_of}", *waivers]
