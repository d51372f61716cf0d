"""Choosing the variants and tasks that a report covers."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from pytest_autogpt.agents import DRY_RUNS
from pytest_autogpt.errors import AutogptError
from pytest_autogpt.model import Revision
from pytest_autogpt.reports.scores import Outcomes, Score, score
from pytest_autogpt.reports.text import count
from pytest_autogpt.store import Store


@dataclass(frozen=True, kw_only=True)
class Report:
    variants: list[Score]
    warnings: list[str]


def build_report(store: Store, names: Sequence[str] = ()) -> Report:
    revisions = _chosen(store, names)
    shown = [Outcomes(name, store.trials(history[-1].id)) for name, history in revisions.items()]
    covered = [set(each.scored) for each in shown if each.scored]
    common = set.intersection(*covered) if covered else set()
    warnings = [*_coverage(shown, common)]
    for outcomes in shown:
        warnings += _about(outcomes, revisions[outcomes.name][:-1], store)
    return Report(variants=[score(each, common) for each in shown], warnings=warnings)


def _chosen(store: Store, names: Sequence[str]) -> dict[str, list[Revision]]:
    """Each variant's revisions, the one in use last. The oldest variant comes first."""
    known: dict[str, list[Revision]] = {}
    for revision in store.revisions():
        known.setdefault(revision.variant, []).append(revision)
    known = dict(sorted(known.items(), key=lambda item: min(revision.created for revision in item[1])))
    if not known:
        raise AutogptError("No trials are stored yet. Start with a free one: `autogpt bench run --agent oracle`.")
    for name in names:
        if name not in known:
            raise AutogptError(f"There is no variant `{name}`. There are: {', '.join(known)}.")
    real = [name for name in known if name not in DRY_RUNS]
    return {name: known[name] for name in names or real or known}


def _coverage(shown: list[Outcomes], common: set[str]) -> Iterator[str]:
    scored = [each for each in shown if each.scored]
    if any(len(each.scored) > len(common) for each in scored):
        fewest = min(scored, key=lambda each: len(each.scored))
        yield (
            f"Scored on the {count(len(common), 'task')} that every variant has. {fewest.name} limits that set, "
            f"with {len(fewest.scored)}: run it on the rest, or name the other variants only."
        )


def _about(outcomes: Outcomes, older: list[Revision], store: Store) -> Iterator[str]:
    name = outcomes.name
    most = max((len(Outcomes(name, store.trials(revision.id)).scored) for revision in older), default=0)
    if most > len(outcomes.scored):
        yield f"{name}: its newest set-up covers {count(len(outcomes.scored), 'task')}; an older one covers {most}."
    if errors := sum(map(len, outcomes.errored.values())):
        yield f"{name}: {count(errors, 'trial')} ended in an error and went unscored. Run it again to retry."
    if any(trial.verdict and trial.verdict.graded_by == "exit_code" for trial in outcomes.trials):
        yield f"{name}: graded by the exit code of test_cmd, not per test. Write JUnit XML to {{junit}} for that."
