"""From a set-up to its revision, and to the stored revisions whose trials it may replay."""

import time
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Self

from pytest_autogpt.agents.base import Agent
from pytest_autogpt.agents.files import format_1 as files_in_format_1
from pytest_autogpt.agents.files.choice import AgentFiles
from pytest_autogpt.core.config import Bench
from pytest_autogpt.core.keys import as_stored, differing_keys, digest
from pytest_autogpt.core.records import Revision
from pytest_autogpt.core.settings import changed_settings
from pytest_autogpt.core.trees import Tree
from pytest_autogpt.run.halves import Draw, Half
from pytest_autogpt.store import fingerprint
from pytest_autogpt.store.upgrade import released_id

_NOT_SET_UP = {"agent", "budget", "sandbox_writable", "objective", "margin", "judge", "judge_model", "sources"}
_ONLY_GRADING = {"test_timeout", "regression", "regression_seconds"}
_GLOBS = {"test_globs", "source_globs"}


@dataclass(frozen=True, kw_only=True)
class SetUpKeys:
    """All that a revision records of an agent and its settings. Each arm adds its own agent files."""

    current: dict[str, object]
    format_1: dict[str, object]
    """The same set-up as format 1 recorded it, by which its trials and skill histories are recognised."""
    only_grading: frozenset[str]
    """The settings that change verdicts and cannot reach this agent."""

    @classmethod
    def of(
        cls, bench: Bench, agent: Agent, plugins: Collection[object], *, title_only: bool, tasks_edited: bool
    ) -> Self:
        settings = {key: value for key, value in changed_settings(bench).items() if key not in _NOT_SET_UP}
        settings |= _given(title_only=title_only)
        only_grading = _ONLY_GRADING | (set() if fingerprint.may_use_test_cmd(agent) else {"test_cmd"})
        current = {key: settings[key] for key in settings.keys() - only_grading - _GLOBS}
        current |= _given(
            agent=fingerprint.of_agent(agent, bench.agent), hooks=fingerprint.of_plugins(plugins, fingerprint.SET_UP)
        )
        format_1 = settings | _given(
            agent=fingerprint.of_agent_in_format_1(agent, bench.agent),
            hooks=fingerprint.of_plugins(plugins, fingerprint.SET_UP, follow_imports=False),
            task_edits=tasks_edited and fingerprint.of_plugins(plugins, [fingerprint.TASKS_HOOK], follow_imports=False),
        )
        return cls(current=current, format_1=format_1, only_grading=frozenset(only_grading))

    def digests(self, *files: Tree) -> tuple[str, str]:
        """Return a key for the set-up together with sets of agent files, and the key that format 1 gave them."""
        return digest([self.current, *files]), digest([self.format_1, *map(files_in_format_1.known_files, files)])


@dataclass(frozen=True, kw_only=True)
class Arm:
    """One of the set-ups that a run pays for. A comparison, an audit and a test of a skill have two or more."""

    revision: Revision
    files: AgentFiles
    related: tuple[str, ...] = ()
    """Other revisions of its variant, whose trials it replays if they had the same inputs."""
    adoptable: tuple[str, ...] = ()
    """Format 1 revisions of the same set-up. Their trials recorded no inputs, and are known by task and prompt."""
    bench: Bench | None = None
    """The settings with its own agent and model, if it does not go by the plan's."""
    half: Half | None = None
    draws: tuple[Draw, ...] = ()
    """If there are any, the arm runs just these."""
    seen: dict[str, str] = field(default_factory=dict)
    """The text of the files that its agent sees on the newest task, for reports."""


def choose_arm(
    stored: Sequence[Revision],
    variant: str,
    keys: SetUpKeys,
    files: AgentFiles,
    *,
    salt: str | None = None,
    purpose: str = "",
    labels: Mapping[str, str] | None = None,
) -> Arm:
    """Return the arm of a set-up. With no `salt` it goes on from its last run; a new one asks for new trials."""
    choice = _given(agent_files="" if files.mode == "history" else files.mode, without=files.without)
    setup = as_stored(keys.current | choice | _given(file_contents=files.fingerprint()))
    old_setup = as_stored(keys.format_1 | choice | _given(harness=files_in_format_1.fingerprint(files)))

    own = [each for each in stored if each.variant == variant and each.format > 1]
    ignored = {*keys.only_grading, "task_edits", "prompts"}
    old = [each for each in stored if each.variant == variant and each.format == 1]
    old = [each for each in old if ignored.issuperset(differing_keys(each.setup, old_setup))]
    # The last of these is the likeliest to have been run with today's settings.
    old.sort(key=lambda each: each.setup == old_setup)
    related = None
    if salt is None:
        alike = [each for each in own if _but_for_hooks(each.setup) == _but_for_hooks(setup)]
        same = [each for each in alike if each.setup == setup]
        salt = next((each.salt for each in reversed([*alike, *old, *same])), "")
        related = None if salt else _not_superseded(own)
        # After --fresh, trials from before it must not come back.
        old = [each for each in old if each.salt == salt or (each is old[-1] and salt in {o.salt for o in old})]
    else:
        old = [each for each in old if each.id == released_id(each, salt)]

    name = digest([variant, setup, salt, Revision.format])
    taken = {included for each in own if each.id != name for included in each.includes}
    adoptable = tuple(each.id for each in old if each.id not in taken)
    revision = next((each for each in own if each.id == name), None) or Revision(
        id=name,
        variant=variant,
        setup=setup,
        created=time.time(),
        agent_file_words=files.words(),
        purpose=purpose,
        salt=salt,
    )
    # With other prompts, only the trials whose own prompt is the same can be taken over.
    continued = () if "prompts" in setup else adoptable[-1:]
    return Arm(
        revision=replace(revision, includes=revision.includes or continued, labels=dict(labels or {})),
        files=files,
        related=tuple(name for each in related or [o for o in own if o.salt == salt] for name in each.ids),
        adoptable=adoptable,
    )


def sharing(arm: Arm, keys: SetUpKeys, stored: Sequence[Revision]) -> Arm:
    """Return an arm that also replays the trials of other variants that had its set-up."""
    if arm.revision.salt:
        # After --fresh, trials from before it must not come back.
        return arm
    setup, names = _but_for_hooks(arm.revision.setup), {each.variant for each in stored if not each.purpose}
    alike = {name for each in stored if _but_for_hooks(each.setup) == setup for name in each.ids}
    others = [choose_arm(stored, name, keys, arm.files) for name in sorted(names - {arm.revision.variant})]
    return replace(
        arm,
        related=(*arm.related, *(name for other in others for name in other.related if name in alike)),
        adoptable=(*arm.adoptable, *(name for other in others for name in other.adoptable)),
    )


def _not_superseded(revisions: Sequence[Revision]) -> list[Revision]:
    """Leave out the revisions whose set-up has since been run with ``--autogpt-fresh``."""
    last_salt = {_but_for_hooks(each.setup): each.salt for each in revisions}
    return [each for each in revisions if each.salt == last_salt[_but_for_hooks(each.setup)]]


def _but_for_hooks(setup: Mapping[str, object]) -> str:
    return digest({key: value for key, value in setup.items() if key != "hooks"})


def _given(**values: object) -> dict[str, object]:
    return {key: value for key, value in values.items() if value}
