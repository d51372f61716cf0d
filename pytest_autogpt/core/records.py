"""The records that every layer shares. Each is frozen and has one JSON form."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from pytest_autogpt.core.trees import File, Tree

InvalidReason = Literal["flaky", "environment", "fix_fails", "already_passing"]
ScoredReason = Literal["solved", "tests_failed", "regression", "no_change", "timeout"]
ErrorReason = Literal["agent_unavailable", "harness"]
Conclusion = Literal["better", "worse", "cheaper", "inconclusive"]
AgentFilesMode = Literal["history", "current", "none"]


@dataclass(frozen=True, kw_only=True)
class Task:
    """A commit, or a merged branch, that changed source and runnable tests."""

    id: str
    commit: str
    parent: str
    date: str
    """When it was committed, in ISO 8601 and UTC."""
    title: str
    prompt: str
    test_files: tuple[str, ...]
    source_files: tuple[str, ...]
    source: str = "history"
    """Private: the name of the task source that found it."""


@dataclass(frozen=True, kw_only=True)
class Sources:
    """All that a worker needs of the repository to run one task."""

    before: Tree
    changes: dict[str, File | None]
    """What the real fix wrote, and (as None) what it deleted."""

    @property
    def after(self) -> Tree:
        return {path: file for path, file in (self.before | self.changes).items() if file is not None}


@dataclass(frozen=True, kw_only=True)
class Snapshot:
    """A task's code on disk, in a repository of its own."""

    path: Path
    env: dict[str, str]
    """The variables that commands in the snapshot run with. Hooks and fixtures may edit them."""


@dataclass(frozen=True, kw_only=True)
class Environment:
    """Where a task's dependencies come from, in enough detail to build them again."""

    kind: Literal["current", "dated"] = "current"
    python: str = ""
    pins: tuple[str, ...] = ()
    indexes: tuple[str, ...] = ()
    as_of: str = ""
    """The newest upload that the resolver could see; empty for no limit."""
    build: bool = False
    """Whether the project is built, for its metadata and generated files."""


@dataclass(frozen=True, kw_only=True)
class RegressionSuite:
    """The tests outside the task's own files that pass with the real fix."""

    whole_suite: bool
    limit_s: float
    """How long the whole suite was given."""
    files: tuple[str, ...] = ()
    passed: tuple[str, ...] = ()
    complete: bool = True


@dataclass(frozen=True, kw_only=True)
class Verification:
    """Whether a task can be scored, and by which tests."""

    reason: InvalidReason | None = None
    evidence: str = ""
    """For an invalid task, the decisive line of its log."""
    advice: str = ""
    fail_to_pass: tuple[str, ...] = ()
    """The target tests: those that fail before the task and pass with the real fix."""
    pass_to_pass: tuple[str, ...] = ()
    """Tests of the task's files that pass both before the task and with the real fix."""
    optional: tuple[str, ...] = ()
    """Cases that the real fix's own code brings into being. They must pass only if a patch brings them too."""
    case_counts: dict[str, int] = field(default_factory=dict)
    """Test functions whose parameter ids change between runs, and how many cases each has."""
    time_limit_s: float = 0
    """Set when the tests hang without the fix: how long that was waited for, and so how long a patch gets."""
    failing: int = 0
    """How many tests of the task's files fail with the real fix."""
    graded_by: Literal["test", "exit_code"] = "test"
    environment: Environment = Environment()
    host: str = ""
    """A digest of the user's environment at the time."""
    imported: tuple[str, ...] = ()
    """The third-party modules that the test run loads, which a patch may not shadow."""
    plugin_files: tuple[str, ...] = ()
    """The project's files that pytest loads as plugins."""
    introduced: tuple[str, ...] = ()
    """Names that the real fix defines and that were nowhere in the repository before it."""
    flags: tuple[str, ...] = ()
    notes: tuple[str, ...] = ()
    regression_suite: RegressionSuite | None = None

    @property
    def valid(self) -> bool:
        return self.reason is None


@dataclass(frozen=True, kw_only=True)
class Revision:
    """One set-up that has gone by a variant's name."""

    id: str
    variant: str
    setup: Mapping[str, object]
    created: float
    harness_words: tuple[str, ...] = ()
    """The words of its overlay and of today's agent files, which may name what a later commit added."""
    purpose: str = ""
    """Empty for a benchmark. Evolution's own runs say which step they are for."""

    def differences(self, other: "Revision") -> list[str]:
        return sorted(key for key in {*self.setup, *other.setup} if self.setup.get(key) != other.setup.get(key))


@dataclass(frozen=True, kw_only=True)
class AgentRun:
    """What is known of one run of an agent. None means not reported."""

    cost_usd: float | None = None
    unavailable: str | None = None
    """Why the agent could not work. Such a run is an error, not a failure."""
    retry: bool = False
    """Whether to start it again: the cause may soon pass, and the agent did not wait for that itself."""
    model: str | None = None
    version: str | None = None
    input_tokens: int | None = None
    """All input tokens, the cached ones included."""
    cached_tokens: int | None = None
    output_tokens: int | None = None
    model_calls: int | None = None
    denied: tuple[str, ...] = ()
    skills: tuple[str, ...] = ()
    final_message: str = ""
    flags: tuple[str, ...] = ()
    notes: tuple[str, ...] = ()
    duration_s: float = 0.0
    exit_code: int = 0
    timed_out: bool = False


@dataclass(frozen=True, kw_only=True)
class Attempt:
    """What an agent did with a task, before grading."""

    patch: bytes
    run: AgentRun = AgentRun()
    prompt: str = ""
    transcript: bytes = b""
    stderr: bytes = b""


@dataclass(frozen=True, kw_only=True)
class Verdict:
    """How a trial ended."""

    reason: ScoredReason | ErrorReason
    detail: str = ""
    failures: dict[str, str] = field(default_factory=dict)
    """The short output of the first failed tests, by test id."""
    failure_count: int = 0
    regression_check: Literal["suite", "related", "none"] = "none"
    graded_by: Literal["test", "exit_code"] = "test"
    flags: tuple[str, ...] = ()
    restored: tuple[str, ...] = ()
    """Paths that the agent changed and grading put back."""

    @property
    def passed(self) -> bool:
        return self.reason == "solved"

    @property
    def scored(self) -> bool:
        return self.reason not in ("agent_unavailable", "harness")


@dataclass(frozen=True, kw_only=True)
class Trial:
    """One attempt by an agent at one task."""

    id: str
    variant: str
    revision: str
    task: str
    repeat: int
    started: float
    run: AgentRun | None = None
    verdict: Verdict | None = None

    @property
    def slot(self) -> tuple[str, str, int]:
        """What a trial has in common with its retries."""
        return self.revision, self.task, self.repeat

    @property
    def scored(self) -> bool:
        return self.verdict is not None and self.verdict.scored

    @property
    def passed(self) -> bool:
        return self.verdict is not None and self.verdict.passed

    @property
    def flags(self) -> tuple[str, ...]:
        flags = (*(self.run.flags if self.run else ()), *(self.verdict.flags if self.verdict else ()))
        return tuple(dict.fromkeys(flags))
