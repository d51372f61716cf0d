"""From resolved variants to a run's arms."""

from collections.abc import Sequence
from dataclasses import replace

from pytest_autogpt.agents.files import names
from pytest_autogpt.agents.files.parts import Part, parts_of
from pytest_autogpt.agents.files.reading import Checkout
from pytest_autogpt.core.errors import AutogptError
from pytest_autogpt.core.git import Git
from pytest_autogpt.core.records import AUDIT, Revision, Task
from pytest_autogpt.core.trees import File
from pytest_autogpt.run.halves import balanced_halves
from pytest_autogpt.run.identical import seen_on
from pytest_autogpt.run.plan import Arm
from pytest_autogpt.run.variants import ResolvedVariant
from pytest_autogpt.store.aliases import Aliases
from pytest_autogpt.store.identity import AGENT_FILE_KEYS
from pytest_autogpt.store.revisions import SetUpKeys, choose_revision, replayable
from pytest_autogpt.store.store import Store

LONGEST_TEXT = 100_000
HALVES = (f"{AUDIT}+half", f"{AUDIT}+rest")
"""The variants that an audit's trials are stored under."""


def variant_arms(
    git: Git,
    newest: Task,
    variants: Sequence[ResolvedVariant],
    keys: Sequence[SetUpKeys],
    stored: Sequence[Revision],
    salt: str | None,
) -> list[Arm]:
    arms = []
    for variant, variant_keys, seen in zip(variants, keys, seen_on(git, newest, variants), strict=True):
        revision = choose_revision(stored, variant.name, variant_keys, variant.files, salt=salt, labels=variant.labels)
        arm = Arm(
            revision=revision,
            files=variant.files,
            bench=variant.config.bench,
            shares=variant.shares,
            pass_env=variant.pass_env,
            has_default_files=variant.has_default_files,
            seen={path: _for_reports(path, file) for path, file in seen.items()},
        )
        arms.append(arm)
    return arms


def audit_arms(variant: ResolvedVariant, keys: SetUpKeys, stored: Sequence[Revision], salt: str | None) -> list[Arm]:
    """Return the two arms, which `with_halves` gives their parts."""
    arms = []
    for name in HALVES:
        revision = choose_revision(stored, name, keys, variant.files, salt=salt, purpose=AUDIT, labels=variant.labels)
        arms.append(Arm(revision=revision, files=variant.files, bench=variant.config.bench, pass_env=variant.pass_env))
    return arms


def with_halves(
    arms: Sequence[Arm], parts: Sequence[Part], tasks: Sequence[Task], repeats: int, store: Store, aliases: Aliases
) -> list[Arm]:
    part_names = [part.name for part in parts]
    revisions = store.revisions()
    stored: dict[tuple[str, int], set[str]] = {}
    for side, arm in enumerate(arms):
        earlier = replayable(arm.revision, revisions, ())
        with_these_files = [
            other.id for other in earlier if AGENT_FILE_KEYS.isdisjoint(other.differences(arm.revision))
        ]
        for trial in store.trials(with_these_files):
            if trial.is_paid_for:
                in_first_half = set(part_names).difference(trial.parts) if side else set(trial.parts)
                stored[aliases.get(trial.task, trial.task), trial.repeat] = in_first_half
    halves = balanced_halves(part_names, tasks, repeats, stored)
    return [replace(arm, half=half) for arm, half in zip(arms, halves, strict=True)]


def parts_to_audit(git: Git, variant: ResolvedVariant) -> list[Part]:
    if variant.files.mode == "history":
        raise AutogptError("An audit is of today's agent files, since each commit has other parts. Drop `history`.")
    parts = parts_of(variant.agent, variant.files, Checkout(git))
    if not parts:
        raise AutogptError(
            f"There is nothing to audit: {variant.agent.name} loads no instructions or skills from this checkout. "
            "`autogpt doctor` lists what it loads."
        )
    return parts


def _for_reports(path: str, file: File) -> str:
    """Return the text of prose. Of the rest, such as settings that may hold a key, just enough to tell it apart."""
    is_prose = names.is_instruction_file(path) or names.is_document(path.rpartition("/")[2])
    if not is_prose or b"\0" in file.data or len(file.data) > LONGEST_TEXT:
        return f"({len(file.data):,} bytes, {file.digest[-10:]})\n"
    return file.text
