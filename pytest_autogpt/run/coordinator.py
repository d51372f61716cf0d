"""The controller's side of a run: all that workers can ask for, and the only writer of results."""

from dataclasses import dataclass, replace

from pytest_autogpt.checks.shared import Calibrations
from pytest_autogpt.core.git import Git, blob_ids
from pytest_autogpt.core.records import Task
from pytest_autogpt.grading.controls import Controls
from pytest_autogpt.run.answers import StoredAnswers
from pytest_autogpt.run.budget import Budget
from pytest_autogpt.run.events import Events
from pytest_autogpt.run.recovery import RecoveryStore
from pytest_autogpt.run.register import TrialRegister
from pytest_autogpt.run.stopping import Stopping
from pytest_autogpt.run.verifications import SharedVerifications
from pytest_autogpt.runtime.protocol import Runtime
from pytest_autogpt.tasks.history.files import last_release
from pytest_autogpt.tasks.listing import LARGEST_FILE, Listing, to_spool
from pytest_autogpt.tasks.registry import list_sources


class RepositoryReader:
    """Reads the repository for workers, which may have no clone."""

    def __init__(self, git: Git) -> None:
        self._git = git
        self._sizes: dict[str, int] = {}

    def listing(self, task: Task) -> Listing:
        """Return a task's files. If one is over the limit, return just its name, before any is read."""
        listing = list_sources(self._git, task)
        entries = [(path, entry) for path, entry in (*listing.before.items(), *listing.changes.items()) if entry]
        self._sizes |= {name: len(data) for name, data in listing.contents.items()}
        objects = blob_ids(entry for _, entry in entries)
        self._sizes |= self._git.sizes(name for name in objects if name not in self._sizes)
        sizes_in_git = {}
        for path, (_, name) in entries:
            size = self._sizes.get(name, 0)
            if size > LARGEST_FILE:
                return Listing(before={}, changes={}, too_large=path)
            if name not in listing.contents:
                sizes_in_git[name] = size
        return replace(listing, sizes=to_spool(sizes_in_git))

    def blobs(self, ids: list[str]) -> dict[str, bytes]:
        return self._git.blobs(ids)

    def last_release(self, task: Task) -> str:
        return last_release(self._git, task)


class RuntimeSender:
    """Sends what the runtime has made, such as an image, to workers on other machines."""

    def __init__(self, runtime: Runtime) -> None:
        self._runtime = runtime

    def send(self, name: str, offset: int) -> bytes:
        return self._runtime.send(name, offset)


@dataclass(frozen=True, kw_only=True)
class RunCoordinator:
    """The services of one run.

    Their public methods may be called over a channel, from a thread for each worker, so they take and return records.
    """

    repository: RepositoryReader
    runtime: RuntimeSender
    verifications: SharedVerifications
    controls: Controls
    trials: TrialRegister
    calibrations: Calibrations
    answers: StoredAnswers
    budget: Budget
    stopping: Stopping
    recovery: RecoveryStore
    events: Events

    def release(self) -> None:
        """Give up whatever the calling worker holds, because its slot is over or it has died."""
        self.budget.settle()
        self.verifications.release()
        self.controls.release()
        self.trials.release()
        self.answers.release()
        self.stopping.release()
        self.events.phase("", "")
