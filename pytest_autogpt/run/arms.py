"""From resolved variants to a run's arms."""

from collections.abc import Sequence
from dataclasses import replace

from pytest_autogpt.agents.files import names
from pytest_autogpt.agents.files.parts import Part, parts_of
from pytest_autogpt.agents.files.reading import Checkout
from pytest_autogpt.core.errors import AutogptError
from pytest_autogpt.core.git import Git
from pytest_autogpt.core.records import AUDIT, Revision
from pytest_autogpt.core.trees import File, Tree
from pytest_autogpt.run.halves import Half
from pytest_autogpt.run.variants import ResolvedVariant
from pytest_autogpt.store.revisions import Arm, SetUpKeys, choose_arm, sharing

LONGEST_TEXT = 100_000
HALVES = (f"{AUDIT}+half", f"{AUDIT}+rest")
"""The variants that an audit's trials are stored under."""


def arm_of(variant: ResolvedVariant, keys: SetUpKeys, stored: Sequence[Revision], salt: str | None, seen: Tree) -> Arm:
    arm = choose_arm(stored, variant.name, keys, variant.files, salt=salt, labels=variant.labels)
    texts = {path: _for_reports(path, file) for path, file in seen.items()}
    return replace(sharing(arm, keys, stored) if variant.shares else arm, bench=variant.config.bench, seen=texts)


def audit_arms(
    variant: ResolvedVariant, parts: Sequence[Part], keys: SetUpKeys, stored: Sequence[Revision], salt: str | None
) -> list[Arm]:
    return [
        replace(
            choose_arm(stored, name, keys, variant.files, salt=salt, purpose=AUDIT, labels=variant.labels),
            bench=variant.config.bench,
            half=Half(tuple(part.name for part in parts), side),
        )
        for side, name in enumerate(HALVES)
    ]


def parts_to_audit(git: Git, variant: ResolvedVariant) -> list[Part]:
    if variant.files.mode == "history":
        raise AutogptError("An audit is of today's agent files, since each commit has other parts. Drop `history`.")
    if not (parts := parts_of(variant.agent, variant.files, Checkout(git))):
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
