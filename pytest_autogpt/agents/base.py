"""What an agent is given, and what it must provide."""

import contextlib
import math
import re
from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal, Self

from pytest_autogpt.agents.add_ons.finding import add_ons_in
from pytest_autogpt.agents.add_ons.records import AddOn
from pytest_autogpt.agents.add_ons.uses import Sign
from pytest_autogpt.core.config import Config
from pytest_autogpt.core.records import AgentRun, Snapshot
from pytest_autogpt.core.serialization import json_lines
from pytest_autogpt.core.text import one_line
from pytest_autogpt.core.trees import File, Files, Tree
from pytest_autogpt.core.work import AddOnUse, Step

LONGEST_FINAL_MESSAGE = 1000
ANSWER_FILE = "answer.patch"
CRASHED = "crashed"
"""The flag of a run in which an agent that normally explains its faults ended without a word."""

Place = Literal["claude", "agents", "override", "gemini"]
"""Where evolution writes a skill or a rule. `evolution.skills.placement` has the paths of each."""

_DECIMAL_NUMBER = re.compile(r"\d{1,9}(\.\d*)?|\.\d+")


class UnknownFormatError(Exception):
    """An agent worked, but reported in a form that this version does not know."""


@dataclass(frozen=True, kw_only=True)
class Job:
    """One task, as put to an agent."""

    prompt: str
    prompt_file: Path
    snapshot: Snapshot
    scratch: Path
    """A folder of the agent's own, outside the snapshot."""
    model: str = ""
    effort: str = ""
    args: tuple[str, ...] = ()
    budget_usd: float = 0
    """The most that this trial should cost; 0 for no cap."""
    test_cmd: str = ""
    """A shell command that runs the tests which the agent may see; empty for a learner."""
    off_limits: tuple[Path, ...] = ()
    """Where answers are kept. An agent with a sandbox of its own should hide these."""
    readable: tuple[Path, ...] = ()
    """What the task needs to read, even inside those: its dependencies."""
    writable: tuple[Path, ...] = ()
    """Besides the snapshot: its throwaway environment and temporary folder."""
    add_ons: tuple[AddOn, ...] = ()
    """Private: those that it is to run."""


@dataclass(frozen=True, kw_only=True)
class Command:
    """A process to start in the snapshot, without a shell."""

    argv: Sequence[str]
    stdin: str | None = None
    env: Mapping[str, str] | None = None
    """All of its variables. By default, the snapshot's."""
    readable: Sequence[Path] = ()
    """What it needs to read, even inside the repository."""
    is_preset: bool = False
    """Private: whether it is sealed as tests are, with only what is named here. Otherwise it has the user's files."""
    is_always_sealed: bool = False
    """Private: whether it is sealed even where the runtime is `host`."""
    hosts: Sequence[str] = ()
    """Private: its provider's."""
    provider: str = ""
    """Private: the price library's id for that provider, if it may not be the model's maker."""
    tries_by_itself: Sequence[str] = ()
    """Private: the hosts that the program tries at every start. They are refused, and say nothing of its work."""
    variables: Sequence[str] = ()
    """Private: globs for the user's variables that it gets."""
    logins: Sequence[Path] = ()
    """Private: the files whose secrets are to be masked."""
    running: Sequence[contextlib.AbstractContextManager[object]] = ()
    """Private: contexts that are entered for each start of the process."""


@dataclass(frozen=True, kw_only=True)
class Output:
    """What a command left when it ended."""

    stdout: str
    stderr: str
    exit_code: int
    timed_out: bool
    changed: bool
    """Whether its patch holds anything."""
    snapshot: Path
    scratch: Path
    changed_source: bool | None = None
    """Private: whether its patch changes source, and not just logs or settings. None means the same as `changed`."""
    add_ons: tuple[AddOnUse, ...] = ()
    """Private: those that it was to run."""

    @property
    def last_words(self) -> str:
        lines = [*self.stdout.strip().splitlines()[-5:], *self.stderr.strip().splitlines()[-5:]]
        return "\n".join([f"exit status {self.exit_code}", *(line[:300] for line in lines)])


@dataclass(frozen=True, kw_only=True)
class Capabilities:
    """What the benchmark must know of an agent. The defaults assume the least of one that a user wrote."""

    obeys_trial_budget: bool = True
    runs_tests: bool = True
    """Whether it may use `Job.test_cmd`, which then counts among the inputs of its attempts."""
    has_shell: bool = False
    """Whether it can run commands, and its transcript shows them."""
    confinement: str = ""
    """What it may do and what holds it to that, as a sentence for `autogpt doctor`."""
    is_dry_run: bool = False
    """Whether it costs nothing and its results are known, so that it tests only the benchmark."""
    gets_answer: bool = False
    """Whether the real fix is put in its scratch folder, as `ANSWER_FILE`."""
    tracks_add_ons: bool = False
    """Whether it is known which add-ons it runs, so that they are started first and their uses are counted."""
    needs_own_python: bool = False
    """Whether its command must stay on our Python, and not move to one that can import the snapshot's code."""
    confining_arguments: str = ""
    """A regular expression for the arguments that would change how it is confined, and are refused."""
    instruction_files: tuple[str, ...] = ()
    """The names of the files, in any folder, that it loads as instructions."""
    folders: tuple[str, ...] = ()
    """The names of the folders, at any depth, that hold its skills and settings."""
    import_depth: float = math.inf
    """How many imports deep it follows ``@path`` in instructions."""
    hidden_by: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    """For an instruction file that is only a fallback, the files beside it or at the root that it loads instead."""
    finds_nested_skills: bool = True
    """Whether it finds a skill such as ``skills/group/name/SKILL.md``."""
    longest_instructions: float = math.inf
    """How many bytes of an instruction file it reads."""
    litter: str = ""
    """A regular expression for the files that the program adds to a project by itself, which stay out of patches."""
    output_files: tuple[str, ...] = ("**/*",)
    """Globs for the files in its scratch folder that `read` may need, which are stored with its output."""


class Agent(ABC):
    """Subclass this to add an agent, and return it from ``pytest_autogpt_agent``."""

    name: str = "agent"
    """The start of its variants' default names."""
    declared_capabilities: Capabilities = Capabilities()

    @abstractmethod
    def command(self, job: Job) -> Command:
        """Return the process that does the work."""

    def read(self, output: Output) -> AgentRun:
        """Return what the output says of the run. Duration and exit status are filled in afterwards."""
        last_line = output.stdout.strip().rpartition("\n")[2]
        reported = next(json_lines(last_line), {})
        cost = valid_cost(reported.get("total_cost_usd"))
        changed = output.changed_source
        if changed is None:
            changed = output.changed
        worked = cost or changed
        failed_to_start = output.exit_code != 0 and not output.timed_out and not worked
        return AgentRun(
            cost_usd=cost,
            model=_label(reported.get("model")),
            version=_label(reported.get("version")),
            unavailable=output.last_words if failed_to_start else None,
            final_message=output.stdout.strip()[-LONGEST_FINAL_MESSAGE:],
        )

    def check(self) -> None:  # noqa: B027
        """Raise AutogptError if it cannot run here. Called before any money is spent, and spends none."""

    def prepare(self, snapshot: Snapshot) -> list[str]:
        """Make a snapshot safe for this agent, and return a note for the user on each change."""
        return []

    def reads(self, path: str) -> bool:
        """Return whether it would ever load this instruction or skill file."""
        return True

    def fingerprint(self) -> str:
        """Return text that changes when the agent does. Stored trials are replayed only while it stays the same."""
        return self.name

    def installed_version(self) -> str:
        """Private: return its program's version, if that can be known at no cost."""
        return ""

    def receives(self, setting: Literal["model", "effort"]) -> bool:
        """Private: return whether this setting reaches it."""
        return True

    def review_config(self, config: Config) -> list[str]:
        """Private: raise AutogptError for settings that this agent cannot obey, and return warnings about others."""
        return []

    def review_checkout(self, root: Path) -> None:  # noqa: B027
        """Private: raise AutogptError if the checkout has settings without which it would be wrong to run."""

    def why_ignored(self, path: str, files: Tree) -> str:
        """Private: return why the settings among `files` keep it from loading a file that it `reads`, if they do."""
        return ""

    def add_ons(self, files: Files) -> list[AddOn]:
        """Private: return the add-ons among `files` that are meant for it, also those that it cannot apply."""
        return [add_on for add_on in add_ons_in(files) if self.reads(add_on.path)]

    def installed_plugins(self) -> dict[str, Path]:
        """Private: return the folders of the user's copies of plugins by id, if it would run them."""
        return {}

    def confine(self, path: str, file: File) -> tuple[File, list[str]]:
        """Private: return an agent file less what `prepare` strips from it, and the names of what a user would miss."""
        return file, []

    def signs_of_add_ons(self, output: Output, steps: Sequence[Step]) -> Iterable[Sign]:
        """Private: return each use of an add-on that its output shows, and each failure of one."""
        return ()

    def place(self, files: Tree) -> Place:
        """Private: return where it would read a new skill or rule, in a project with these agent files."""
        return "agents"

    def is_metered(self) -> bool:
        """Private: return whether its tokens cost money, even if the config has no price for them."""
        return True


class Preset(Agent):
    """An agent that ``--autogpt-agent`` knows by name. `registry.PRESETS` lists them."""

    @classmethod
    def from_config(cls, config: Config) -> Self:
        return cls()

    @staticmethod
    def steps_in(stdout: str) -> Iterable[Step]:
        """Return the steps in its output, for a trial that was stored without them. Other agents' output has none."""
        return ()


def valid_cost(value: object) -> float | None:
    """Return a reported cost in dollars. A negative or endless one would undo the budget, so it counts as unknown."""
    if isinstance(value, str) and _DECIMAL_NUMBER.fullmatch(value):
        return float(value)
    if isinstance(value, int | float) and not isinstance(value, bool) and 0 <= value < math.inf:
        return float(value)
    return None


def _label(value: object) -> str | None:
    """Return a model or version that a command has reported, which may be a number."""
    if isinstance(value, str | int | float):
        return one_line(str(value), 100) or None
    return None
