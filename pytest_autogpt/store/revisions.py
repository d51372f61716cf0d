"""From a set-up to its revision, and to the stored revisions whose trials it may replay."""

import time
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace

from pytest_autogpt.agents.base import Agent
from pytest_autogpt.agents.files.choice import AgentFiles
from pytest_autogpt.core.config import Config
from pytest_autogpt.core.keys import digest
from pytest_autogpt.core.records import Revision
from pytest_autogpt.core.trees import Tree
from pytest_autogpt.store.identity import SetUp, agent_set_up, revision_id, with_agent_files
from pytest_autogpt.store.migrations.keys import EarlierKeys


@dataclass(frozen=True, kw_only=True)
class SetUpKeys:
    """An agent's set-up, without the agent files that each arm adds."""

    current: SetUp
    earlier: EarlierKeys

    @classmethod
    def of(
        cls,
        config: Config,
        agent: Agent,
        plugins: Collection[object] = (),
        *,
        title_only: bool = False,
        tasks_edited: bool = False,
    ) -> "SetUpKeys":
        return cls(
            current=agent_set_up(config.bench, agent, plugins, title_only=title_only),
            earlier=EarlierKeys.of(config, agent, plugins, title_only=title_only, tasks_edited=tasks_edited),
        )

    def digests(self, *files: Tree) -> tuple[str, ...]:
        """Return every key that may be stored for the set-up with these sets of agent files. The first is today's."""
        return digest([self.current, *files]), *self.earlier.digests(*files)

    def forms(self) -> tuple[SetUp, ...]:
        """Return every form in which the set-up may be part of a stored key. The first is today's."""
        return self.current, *self.earlier.forms()

    def is_agent_of(self, revision: Revision) -> bool:
        """Return whether a revision had this agent and model."""
        is_same_agent = revision.setup["agent"] in (self.current["agent"], *self.earlier.agent_keys)
        return is_same_agent and revision.setup["model"] == self.current["model"]


def choose_revision(
    stored: Sequence[Revision],
    variant: str,
    keys: SetUpKeys,
    files: AgentFiles,
    *,
    salt: str | None = None,
    purpose: str = "",
    labels: Mapping[str, str] | None = None,
) -> Revision:
    """Return the revision of a set-up. With no `salt` it goes on from its last run; a new one asks for new trials."""
    set_up = with_agent_files(keys.current, files)
    own = [revision for revision in stored if revision.variant == variant]
    if salt is None:
        alike = [revision for revision in own if _without_hooks(revision.setup) == _without_hooks(set_up)]
        same = [revision for revision in alike if revision.setup == set_up]
        salt = (same or alike)[-1].salt if alike else ""
    name = revision_id(variant, set_up, salt)
    for revision in own:
        if revision.id == name:
            return replace(revision, labels=dict(labels or {}))
    return Revision(
        id=name,
        variant=variant,
        setup=set_up,
        created=time.time(),
        agent_file_words=files.words(),
        purpose=purpose,
        salt=salt,
        labels=dict(labels or {}),
    )


def replayable(revision: Revision, stored: Sequence[Revision], shared_variants: Collection[str]) -> list[Revision]:
    """Return the revisions whose trials `revision` may replay: its variant's, and those of `shared_variants`."""
    if revision.salt:
        # After --fresh, trials from before it must not come back.
        return [other for other in stored if (other.variant, other.salt) == (revision.variant, revision.salt)]
    variants = {revision.variant, *shared_variants}
    candidates = [other for other in stored if other.variant in variants]
    last_salt = {(other.variant, _without_hooks(other.setup)): other.salt for other in candidates}
    return [other for other in candidates if other.salt == last_salt[other.variant, _without_hooks(other.setup)]]


def _without_hooks(set_up: Mapping[str, object]) -> str:
    return digest({key: value for key, value in set_up.items() if key != "hooks"})
