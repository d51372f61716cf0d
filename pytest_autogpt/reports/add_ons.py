"""What became of each variant's hooks, servers, sub-agents and plugins, over its scored trials."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

from pytest_autogpt.analysis.outcomes import Outcomes
from pytest_autogpt.core.text import count, first_few, one_line
from pytest_autogpt.core.work import AddOnKind, AddOnUse

MOST_NAMED = 3


@dataclass(frozen=True, kw_only=True)
class AddOnRow:
    variant: str
    name: str
    kind: AddOnKind
    trials: int
    """Those whose files had it."""
    used_in: int | None
    """How many of those used it. Like `uses`, it is None if they cannot be counted."""
    uses: int | None
    failures: int
    error: str
    tokens: int
    """An estimate of what its descriptions add to each request."""
    not_applied: str


def add_on_rows(shown: Iterable[Outcomes]) -> list[AddOnRow]:
    by_name: dict[tuple[str, str], list[AddOnUse]] = defaultdict(list)
    for outcomes in shown:
        for trial in outcomes.trials:
            if trial.scored and trial.run:
                for use in trial.run.add_ons:
                    by_name[outcomes.name, use.name].append(use)
    return [_row(variant, uses) for (variant, _), uses in by_name.items()]


def describe_add_ons(rows: Sequence[AddOnRow]) -> Iterator[str]:
    """Say what a reader must know to trust the answer. Variants of which the same is true share a sentence."""
    variants_of: dict[str, list[str]] = defaultdict(list)
    for variant in dict.fromkeys(row.variant for row in rows):
        for sentence in _sentences([row for row in rows if row.variant == variant]):
            variants_of[sentence].append(variant)
    for sentence, variants in variants_of.items():
        yield f"{', '.join(variants)}: {sentence}"


def add_on_table(rows: Iterable[AddOnRow]) -> list[list[str]]:
    table = [["add-on", "variant", "used in", "uses", "failed", "tokens a request"]]
    for row in rows:
        figures = [f"{row.used_in} of {row.trials}", str(row.uses), str(row.failures)]
        if row.not_applied:
            figures = ["not applied", "-", "-"]
        elif row.uses is None:
            figures = ["not counted", "-", "-"]
        tokens = "-"
        if row.tokens and not row.not_applied:
            tokens = f"{row.tokens:,}"
        table.append([row.name, row.variant, *figures, tokens])
    return table


def describe_use(use: AddOnUse) -> str:
    """Say in a few words what became of an add-on in one trial."""
    if use.not_applied:
        return f"{use.name} (not applied)"
    if use.failed_to_start:
        return f"{use.name} (did not start)"
    if use.uses is None:
        return use.name
    return f"{use.name} ({count(use.uses, 'use')})"


def describe_start(use: AddOnUse) -> str:
    """Say what came of starting an add-on with no agent."""
    if use.failed_to_start:
        return f"{use.name} does not start: {use.error}"
    if use.kind in ("hook", "server"):
        text = f"{use.name} starts"
    else:
        text = f"{use.name} is in place"
    if use.tokens:
        text += f", and adds up to about {count(use.tokens, 'token')} to each request"
    if use.error:
        text += f". On a made-up event its hook said: {use.error}"
    return text


def _row(variant: str, uses: Sequence[AddOnUse]) -> AddOnRow:
    counts = [use.uses for use in uses if use.uses is not None]
    last = uses[-1]
    return AddOnRow(
        variant=variant,
        name=last.name,
        kind=last.kind,
        trials=len(uses),
        used_in=sum(map(bool, counts)) if counts else None,
        uses=sum(counts) if counts else None,
        failures=sum(use.failures for use in uses),
        error=next((use.error for use in uses if use.error), ""),
        tokens=max(use.tokens for use in uses),
        not_applied=last.not_applied,
    )


def _sentences(rows: Sequence[AddOnRow]) -> Iterator[str]:
    for why in dict.fromkeys(row.not_applied for row in rows if row.not_applied):
        names = [row.name for row in rows if row.not_applied == why]
        yield f"{first_few(names, MOST_NAMED)} {_was(names)} not applied, because {why}."
    unused = sorted((row for row in rows if row.uses == 0), key=lambda row: -row.tokens)
    if unused:
        names = [row.name for row in unused]
        sentence = f"{first_few(names, MOST_NAMED)} {_was(names)} never used"
        if tokens := sum(row.tokens for row in unused):
            sentence += f", for up to about {count(tokens, 'token')} in each request"
        yield f"{sentence}."
    for row in rows:
        if row.failures and row.failures == row.uses:
            yield f"{row.name} failed each time that it was used: {one_line(row.error, 120) or 'it gave no reason'}"


def _was(names: Sequence[str]) -> str:
    return "was" if len(names) == 1 else "were"
