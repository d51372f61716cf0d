"""The records that every layer shares. Each is frozen and has one JSON form."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Literal, get_args

from pytest_autogpt.core.checks import CheckResult
from pytest_autogpt.core.keys import differing_keys
from pytest_autogpt.core.trees import File, Tree
from pytest_autogpt.core.work import AddOnUse, Estimate, Work

InvalidReason = Literal["flaky", "environment", "fix_fails", "already_passing", "breaks_import", "duplicate"]
ScoredReason = Literal["solved", "tests_failed", "regression", "no_change", "timeout"]
ErrorReason = Literal["agent_unavailable", "harness"]
MistakeKind = Literal["wrong_file", "incomplete", "does_not_load", "regression", "untested"]
Conclusion = Literal["better", "worse", "cheaper", "inconclusive"]
AgentFilesMode = Literal["history", "current", "none"]

_ERROR_REASONS = get_args(ErrorReason)
TRAINING = "training"
"""The purpose of the trials that a learner studies."""
AUDIT = "audit"
"""The purpose of an audit's trials."""
TREND = "trend"
"""The purpose of the trials of ``autogpt trend``."""
PARTS = "parts"
"""The input of such a trial that lists the parts which it had, one on each line."""
OUTAGE_STREAK = 3
"""How many unavailable runs in a row are taken for an outage."""


@dataclass(frozen=True, kw_only=True)
class Environment:
    """Where a task's dependencies come from, in enough detail to build them again."""

    kind: Literal["current", "dated"] = "current"
    python: str = ""
    pins: tuple[str, ...] = ()
    indexes: tuple[str, ...] = ()
    as_of: str = ""
    """The newest upload that the resolver could see; empty for no limit."""
    undated: tuple[str, ...] = ()
    """The packages to which that limit does not apply, because their index gives no upload times."""
    build: bool = False
    """Whether the project is built, for its metadata and generated files."""
    variables: tuple[tuple[str, str], ...] = ()
    """Those of the variables that the project's files give its tests which they turned out to need."""
    added: tuple[str, ...] = ()
    """Requirements that a patch has declared, which are installed for its snapshots alone."""
    hosts: tuple[str, ...] = ()
    """Those that ``setup_cmd`` and the build used when the task was verified. No patch's set-up gets others."""
    skips_types: bool = False
    """Whether the runner's slow type check is left out, until a patch has passed the tests without it."""


@dataclass(frozen=True)
class Splice:
    """The bytes from `start` to `end` of a file, and what takes their place. A `text` of None deletes the file."""

    path: str
    start: int
    end: int
    text: str | None


@dataclass(frozen=True, kw_only=True)
class Recipe:
    """How a task is made from today's code. Its real fix undoes the splices."""

    splices: tuple[Splice, ...]
    environment: Environment
    functions: tuple[str, ...] = ()
    """The functions that its fix is in, each as ``PATH::NAME``."""
    rests_on: tuple[str, ...] = ()
    """The `change` of each task of the history that wrote much the same code."""
    needs_import: bool = False
    """Whether the code must still load after the splices, for the task to be valid."""
    is_screened: bool = False
    """Whether a test was seen to fail after the splices, when the task was made."""


@dataclass(frozen=True, kw_only=True)
class Task:
    """A change with a known answer, and the tests that check it. The fields after `source_files` are private."""

    id: str
    commit: str
    parent: str
    """For a task that is made from today's code, this and `commit` are both the commit that it was made from."""
    date: str
    """When it was committed, in ISO 8601 and UTC."""
    title: str
    prompt: str
    test_files: tuple[str, ...]
    source_files: tuple[str, ...]
    source: str = "history"
    """The name of the task source that found it."""
    change: str = ""
    """A key for the work that it asks for, which is the same in every source, and after a rebase or a refresh."""
    recipe: Recipe | None = None
    overlaps: tuple[str, ...] = ()
    """The earlier tasks that share its change or a function. It is run only if none of them is."""
    reworded: str = ""
    """A digest of the prompt that ``tasks.toml`` gave this task, if it gave one."""
    message: str = ""
    """Its prompt under ``prompts = "message"``, if that is another."""

    def with_full_prompt(self, prompt: str) -> "Task":
        if prompt == self.prompt:
            return self
        return replace(self, prompt=prompt, message=self.prompt)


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
class Change:
    """A patch or a real fix, as a plugin's check is given it."""

    task: Task
    before: dict[str, str]
    """The earlier text of each file that it edits or deletes, by path."""
    after: dict[str, str]
    """The text of each file that it edits or adds."""


CheckFunction = Callable[[Change], Iterable[str] | None]
"""A check that a user's hook adds. It returns its findings."""


@dataclass(frozen=True, kw_only=True)
class Snapshot:
    """A task's code on disk, in a repository of its own."""

    path: Path
    env: dict[str, str]
    """The variables that commands in the snapshot run with. Hooks and fixtures may edit them."""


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
    """Tests whose id or body comes from the source. They must pass only if a patch has them too."""
    case_counts: dict[str, int] = field(default_factory=dict)
    """Test functions whose parameter ids change between runs, and how many cases each has."""
    time_limit_s: float = 0
    """How long tests that hang without the fix were waited for, and so how long a patch gets. Otherwise 0."""
    failing: int = 0
    """How many tests of the task's files fail with the real fix."""
    graded_by: Literal["test", "exit_code"] = "test"
    environment: Environment = Environment()
    host: str = ""
    """The `Runtime.identity` of where it was made."""
    imported: tuple[str, ...] = ()
    """The third-party modules that the test run loads, which a patch may not shadow."""
    plugin_files: tuple[str, ...] = ()
    """The project's files that pytest loads as plugins."""
    introduced: tuple[str, ...] = ()
    """Names that the real fix defines and that were nowhere in the repository before it."""
    flags: tuple[str, ...] = ()
    notes: tuple[str, ...] = ()
    test_data: tuple[str, ...] = ()
    """The files outside the test folders that the tests read or name, and the source does not."""
    in_doubt: bool = False
    """Whether something may have been missing for its tests, so that ``bench verify`` makes it again."""
    suite_gaps: tuple[str, ...] | None = None
    """The tests of the whole suite that the real fix has never passed. None until that suite has been run."""
    suite_gains: int = 0
    """How often some of those have come to pass. A verdict from before that has missed what they can show."""

    @property
    def valid(self) -> bool:
        return self.reason is None


@dataclass(frozen=True, kw_only=True)
class Revision:
    """One set-up that has gone by a variant's name. Reports show the revision that ran last."""

    id: str
    variant: str
    setup: Mapping[str, object]
    created: float
    agent_file_words: tuple[str, ...] = ()
    """The words of its overlay and of today's agent files, which may name what a later commit added."""
    purpose: str = ""
    """Empty for a benchmark. Evolution's own runs say which step they are for."""
    salt: str = ""
    """A variant's revisions replay each other's trials only if they share this. ``--autogpt-fresh`` draws a new one."""
    labels: dict[str, str] = field(default_factory=dict)
    """The names of its `agent` and `overlay` for a reader. `setup` has only keys for them."""

    @property
    def hides_tests(self) -> bool:
        return bool(self.setup["hide_tests"])

    def differences(self, other: "Revision") -> list[str]:
        return differing_keys(self.setup, other.setup)


@dataclass(frozen=True, kw_only=True, slots=True)
class AgentRun:
    """What is known of one run of an agent. None means not reported. The fields after `timed_out` are private."""

    cost_usd: float | None = None
    unavailable: str | None = None
    """Why the agent could not work. Such a run is an error, not a failure."""
    retry: bool = False
    """Whether to start it again, because the cause may soon pass and the agent did not wait for that itself."""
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
    tool_calls: int | None = None
    seal: str = ""
    """The mechanism that sealed it, if any did."""
    refused_hosts: tuple[str, ...] = ()
    had_shell: bool = False
    """Whether it could run commands, and its transcript shows them."""
    add_ons: tuple[AddOnUse, ...] = ()
    provider: str = ""
    """Whose prices apply, by the price library's id, if that is not the model's maker."""
    cache_write_tokens: int = 0
    estimate: Estimate | None = None
    work: Work | None = None
    """It is None in a stored run."""

    @property
    def charge_usd(self) -> float | None:
        """What counts against a cap: its cost, or an assumed one if its model's price is unknown."""
        if self.cost_usd is None and self.estimate and self.estimate.unknown_models:
            return self.estimate.assumed_usd
        return self.cost_usd


@dataclass(frozen=True, kw_only=True)
class LargeFile:
    """A changed file that is stored beside a patch, and not in it."""

    sha1: str
    size: int
    mode: str


@dataclass(frozen=True, kw_only=True)
class RawOutput:
    """What one start of an agent left. It is stored before anything parses it."""

    patch: bytes = b""
    prompt: str = ""
    stdout: bytes = b""
    stderr: bytes = b""
    exit_code: int
    timed_out: bool
    duration_s: float
    changed_source: bool
    notes: tuple[str, ...]
    workspace: str
    """The folder that it ran in, which its output may name."""
    scratch: Tree
    """The files of its scratch folder that `Agent.read` may need."""
    number: int = 1
    """Which start this was. An agent that asks for a retry is started again within one trial."""
    earlier_cost_usd: float = 0.0
    """What the starts before it cost."""
    large_files: dict[str, LargeFile | None] = field(default_factory=dict)
    """The changes that did not fit in the patch, by path. None stands for a deletion."""
    seal: str = ""
    refused_hosts: tuple[str, ...] = ()
    refusal: str = ""
    """What else the seal may have kept from it, in words."""
    fault: str = ""
    """How the machine failed it, if it did."""
    looked_up: bool = False
    """Whether it tried the project's forge or a package index."""
    add_ons: tuple[AddOnUse, ...] = ()
    """Those that it was given, as they stood before it began."""
    provider: str = ""

    @property
    def has_changes(self) -> bool:
        return bool(self.patch or self.large_files)


@dataclass(frozen=True, kw_only=True)
class Attempt:
    """What an agent did with a task, before grading."""

    patch: bytes
    run: AgentRun = AgentRun()
    prompt: str = ""
    transcript: bytes = b""
    stderr: bytes = b""


@dataclass(frozen=True, kw_only=True, slots=True)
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
    seal: str | None = None
    """The mechanism that sealed its tests, or "" for none. None if no test was run, or that is not known."""
    mistakes: dict[MistakeKind, str] = field(default_factory=dict)
    """What a failed patch shows besides its `reason`, each with a sentence on this case."""

    @property
    def passed(self) -> bool:
        return self.reason == "solved"

    @property
    def scored(self) -> bool:
        return self.reason not in _ERROR_REASONS


@dataclass(frozen=True, kw_only=True, slots=True)
class Grading:
    """What a verdict depends on, besides its patch. An empty key is unknown, and matches any."""

    settings: Mapping[str, object] | None
    """The settings that are tagged `VERDICT`. None for an empty patch, which fails under any."""
    method: int = 0
    """The `GRADING_METHOD` of the version that graded."""
    tests: str = ""
    """A key for the task's test files."""
    verification: str = ""
    """A key for the tests that were required, and their environment."""
    image: str = ""
    """The id of the image that they ran in, if any."""

    def differences(self, other: "Grading") -> list[str]:
        """Return, in words, what the two verdicts did not have in common."""
        differences = []
        if self.settings is not None and other.settings is not None:
            differences += differing_keys(self.settings, other.settings)
            if self.method != other.method:
                differences.append("the version of pytest-autogpt")
        if self.tests and other.tests and self.tests != other.tests:
            differences.append("the task's tests")
        if self.verification and other.verification and self.verification != other.verification:
            differences.append("verification")
        if self.image and other.image and self.image != other.image:
            differences.append("the image")
        return differences


@dataclass(frozen=True, kw_only=True, slots=True)
class Trial:
    """One attempt by an agent at one task, and its verdict. The fields after `verdict` are private."""

    id: str
    variant: str
    revision: str
    task: str
    repeat: int
    started: float
    run: AgentRun | None = None
    verdict: Verdict | None = None
    inputs: dict[str, str] = field(default_factory=dict)
    """A key for each thing that the agent was given. The attempt is known by these."""
    grading: Grading | None = None
    """What gave the verdict, if that was scored."""
    marks: tuple[str, ...] = ()
    """Signs by which its task is recognised under another commit id."""
    used: dict[str, float] = field(default_factory=dict)
    """When each revision last chose this trial over others of its task, or took it from another revision."""
    starts: int = 0
    """How many raw outputs are stored. The last is still unread if `run` is None."""
    awaits_fixture: bool = False
    """Whether a user's ``autogpt_attempt`` has still to hand in the attempt, which must not be graded until then."""
    ended: float = 0.0
    stored_task: str = ""
    """The id that its task had when it ran, if `task` has since been replaced by today's."""
    checks: dict[str, CheckResult] = field(default_factory=dict)
    lines: tuple[int, int] | None = None
    """For a solved trial, how many lines its patch adds and removes outside tests, and how many the real fix does."""
    reworded: str = ""
    """A digest of the prompt that ``tasks.toml`` gave its task, if it gave one."""
    statement: str = ""
    """A key for how its task was put to every variant, before any hook rewrote that for this one."""
    large_files: dict[str, LargeFile | None] = field(default_factory=dict)
    """As in `RawOutput`."""
    run_id: str = ""
    """A key for the run that paid for it."""
    answer_in: str = ""
    """The agent file or overlay that gave it the task's answer, if one did."""
    set_aside_by: tuple[str, ...] = ()
    """The revisions that no longer count it, since they have a newer trial in its place."""

    def on_task(self, task: str) -> "Trial":
        """Return the trial as one of `task`, which is the same change under another id."""
        if task == self.task:
            return self
        return replace(self, task=task, stored_task=self.stored_task or self.task)

    def last_used(self, revision: Revision) -> float:
        """Return when `revision` last ran or chose this trial, or 0 if it never has."""
        if revision.id in self.used:
            return self.used[revision.id]
        if revision.id == self.revision:
            return self.started
        return 0

    @property
    def parts(self) -> list[str]:
        """The parts that it had, if it is an audit's or a screening's."""
        return [part for part in self.inputs.get(PARTS, "").split("\n") if part]

    @property
    def is_paid_for(self) -> bool:
        """Whether it holds an agent's work, which must not be bought again."""
        if self.run is None:
            return self.starts > 0
        return not self.run.unavailable

    @property
    def scored(self) -> bool:
        return self.verdict is not None and self.verdict.scored

    @property
    def passed(self) -> bool:
        return self.verdict is not None and self.verdict.passed

    @property
    def checks_failed(self) -> tuple[str, ...]:
        return tuple(name for name, result in self.checks.items() if result.state == "failed")

    @property
    def accepted(self) -> bool | None:
        """Whether it is solved and passes every check that counts. None with no checks, or while a judge is unasked."""
        if not (self.checks and self.scored):
            return None
        if not self.passed or self.checks_failed:
            return False
        if any(result.state == "waiting" for result in self.checks.values()):
            return None
        return True

    @property
    def flags(self) -> tuple[str, ...]:
        sources = filter(None, (self.run, self.verdict, *self.checks.values()))
        return tuple(dict.fromkeys(flag for source in sources for flag in source.flags))
