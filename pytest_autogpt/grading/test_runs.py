"""Running a task's tests, each time in a new snapshot."""

import contextlib
import re
from collections.abc import Callable
from dataclasses import dataclass, replace

from pytest_autogpt.core.errors import SetupError
from pytest_autogpt.core.keys import digest, tree_digest
from pytest_autogpt.core.records import Environment
from pytest_autogpt.core.trees import Tree
from pytest_autogpt.core.workspace import Workspace
from pytest_autogpt.grading.controls import Controls
from pytest_autogpt.runners.base import Detail
from pytest_autogpt.runners.command import run_tests
from pytest_autogpt.runners.results import Results
from pytest_autogpt.runtime.logs import capped
from pytest_autogpt.runtime.protocol import Care
from pytest_autogpt.runtime.snapshots import SnapshotFactory, TaskSnapshots
from pytest_autogpt.runtime.test_lock import ProjectLock
from pytest_autogpt.tasks.context import TaskContext

LOG_TAIL = 20_000

_ABOUT_THE_NETWORK = re.compile(
    r"refused|unreachable|not reachable|not running|(?:not|n't|unable to|failed to) connect|name resolution"
    r"|resolve host|getaddrinfo|gaierror|ENOTFOUND|EAI_AGAIN|UnknownHost|dial tcp|ConnectionError|URLError",
    re.IGNORECASE,
)

Condition = Callable[[Results], object]


@dataclass(frozen=True, kw_only=True)
class RunSpec:
    """Which tests to run, and how."""

    environment: Environment
    files: tuple[str, ...] = ()
    """With none, the whole suite is run."""
    timeout: float = 0
    """With 0, the config's `test_timeout` holds."""
    detail: Detail = "failures"


class TaskTester:
    """Runs tests on any version of one task's code, and keeps a log of the runs."""

    def __init__(self, context: TaskContext, factory: SnapshotFactory, controls: Controls | None = None) -> None:
        self.context = context
        self.snapshots = TaskSnapshots(factory, context.task, context.paths, context.common_files)
        self.controls = controls or Controls()
        self.log: list[str] = []
        """What each run printed, under a heading."""
        self.seal: str | None = None
        """The mechanism that sealed its runs, or "" if none did. It is None until it has made one."""
        self._factory = factory
        self._may_collide = False
        self._lock = ProjectLock(factory.runtime.repository.root)

    def run(self, heading: str, tree: Tree, spec: RunSpec, *, alone: bool = False) -> Results:
        """Run tests on `tree`. If `alone`, first wait for the project's other test runs to end."""
        with self._factory.phase(self.context.task, f"testing {heading}"):
            results = self._run_once(heading, tree, spec, "repeat" if alone else "usual")
            if self._factory.bench.runtime != "host" and tree == self.context.fixed and _may_lack_a_server(results):
                results.refusal = self._refusal_when_watched(heading, spec, results)
        self.note(heading, f"{results.log}\n{results.refusal}")
        return results

    def run_confirmed(self, heading: str, tree: Tree, spec: RunSpec, *, is_amiss: Condition) -> Results:
        """Run tests. If they are amiss while another run was going on, believe only a second run that is alone."""
        first = self.run(heading, tree, spec)
        if not (first.was_concurrent and is_amiss(first)):
            return first
        second = self.run(f"{heading}, with no other run going on", tree, spec, alone=True)
        self.note_if_collided(first, second)
        return second

    def control(self, heading: str, tree: Tree, spec: RunSpec, *, is_amiss: Condition, is_sound: Condition) -> Results:
        """Return a control that this run has made, or make it now. Only one that `is_sound` serves other verdicts."""
        if self._factory.bench.services_cmd.strip():
            # A service keeps state, and can go down, between one verdict and the next.
            return self.run_confirmed(heading, tree, spec, is_amiss=is_amiss)
        key = self.key_of(tree, spec)
        try:
            results = self.controls.claim(key)
            if results and is_sound(results):
                self.note(heading, "This run has made this control already.")
                return results
            results = self.run_confirmed(heading, tree, spec, is_amiss=is_amiss)
            if is_sound(results):
                self.controls.save(key, results)
            return results
        finally:
            self.controls.release()

    def key_of(self, tree: Tree, spec: RunSpec) -> str:
        """Return a key that two runs share only if they are the same files, run in the same way and place."""
        # A hook is told the task, so with one no run can stand for another task's.
        task = self.context.task.id if self._factory.hook else ""
        # A verification's time limit of 60 comes back from the store as 60.0.
        spec = replace(spec, timeout=float(spec.timeout))
        return digest([tree_digest(tree), spec, self.context.task.commit, task, self._factory.runtime.location()])

    def note_if_collided(self, first: Results, alone: Results) -> bool:
        """Return whether a run did worse beside another than alone. If so, the project's test runs now take turns."""
        fails_less = bool(alone.passed & first.failed.keys())
        gets_further = alone.ran and not alone.timed_out and (first.timed_out or not first.ran)
        if not (first.was_concurrent and (fails_less or gets_further)):
            return False
        self._lock.note_collision()
        self.note("The tests seem to collide with other runs of them, so they now take turns.", "")
        return True

    def note(self, heading: str, text: str) -> None:
        self.log.append(f"##### {heading}\n{text}\n")

    def take_log(self) -> bytes:
        """Return the log of the runs since the last call."""
        log = "\n".join(self.log)
        self.log = []
        return self._factory.runtime.secrets.mask(capped(log.encode(errors="replace")))

    def _refusal_when_watched(self, heading: str, spec: RunSpec, results: Results) -> str:
        """Run the real fix again, only to see what it is refused. Each set of failures is looked into once."""
        key = digest([sorted(results.failed), sorted(results.broken), sorted(results.skipped), results.setup_error])
        refusals = self._factory.refusals
        if key not in refusals:
            refusals[key] = self._run_once(heading, self.context.fixed, spec, "watch").refusal
        return refusals[key]

    def _run_once(self, heading: str, tree: Tree, spec: RunSpec, care: Care) -> Results:
        with Workspace.create() as workspace:
            return self._run_in(workspace, heading, tree, spec, care)

    def _run_in(self, workspace: Workspace, heading: str, tree: Tree, spec: RunSpec, care: Care) -> Results:
        alone = care == "repeat"
        task = self.context.task
        settings = self.context.settings
        try:
            is_trusted = self.context.is_the_projects(tree)
            prepared = self.snapshots.prepare(
                workspace, tree, spec.environment, is_trusted=is_trusted, user="tests", care=care
            )
        except SetupError as error:
            return Results(setup_error=str(error), log=f"{error}\n{error.log}", refusal=error.refusal)
        self.snapshots.run_hook(prepared)

        def say_why() -> None:
            self._factory.on_phase(
                task, "waiting for another run of this project's tests, or an agent, that may hold their port"
            )

        with contextlib.ExitStack() as locks:
            if alone and self._may_collide:
                locks.enter_context(self._lock.without_agents(say_why))
            was_concurrent = locks.enter_context(self._lock.held(alone=alone, on_wait=say_why))
            began_beside_agents = not alone and self._lock.has_agents()
            self._factory.on_phase(task, f"testing {heading}")
            results = run_tests(
                settings.test_cmd,
                prepared,
                spec.files,
                spec.timeout or settings.test_timeout,
                spec.detail,
                skips_types=spec.environment.skips_types,
            )
            self.seal = results.seal
            self._may_collide |= results.may_collide
            was_beside_agents = began_beside_agents or (not alone and self._lock.has_agents())
            return replace(results, was_concurrent=was_concurrent() or (results.may_collide and was_beside_agents))


def _may_lack_a_server(results: Results) -> bool:
    texts = [*results.failed.values(), *results.broken.values(), *results.skipped.values()]
    if not results.ran or results.failed:
        texts.append(results.log[-LOG_TAIL:])
    return any(_ABOUT_THE_NETWORK.search(text) for text in texts)


def timed_out(results: Results) -> bool:
    return results.timed_out


def has_trouble(results: Results) -> bool:
    """Return whether a run is anything but a clean pass."""
    return bool(results.failed or results.broken or results.timed_out or not results.ran)
