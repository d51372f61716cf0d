"""The rules of the agent files in a report: which are followed, and how many nothing measures."""

from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field
from typing import get_args

from pytest_autogpt.agents.files.parts import Part
from pytest_autogpt.agents.registry import is_dry_run
from pytest_autogpt.analysis.checks import CheckScope
from pytest_autogpt.analysis.contest import Contest
from pytest_autogpt.analysis.rules import RuleUse, Share, Standing, is_told, measured_rules, use_of
from pytest_autogpt.checks.rules.records import STORED_RULES, Rule
from pytest_autogpt.core.checks import has_rule
from pytest_autogpt.core.config import Config
from pytest_autogpt.core.records import Trial
from pytest_autogpt.core.text import count, percent
from pytest_autogpt.reports.measures import quoted
from pytest_autogpt.store.store import Store

MOST_ON_FIRST_SCREEN = 3

_STANDINGS: tuple[Standing, ...] = get_args(Standing)
_IN_A_COUNT = {"broken": "broken when not told", "untested": "put to the test by no trial"}


@dataclass(frozen=True, kw_only=True)
class Rules:
    measured: list[RuleUse] = field(default_factory=list)
    """Those that most need a reader's attention first."""
    unmeasured: int | None = None
    """None until ``autogpt rules`` has counted them."""


def surveyed_rules(store: Store) -> list[Rule] | None:
    return store.remembered(STORED_RULES, list[Rule])


def build_rules(contest: Contest, tasks: Collection[str], store: Store, config: Config) -> Rules:
    """Only `tasks` are read, so that both sides have the same."""
    surveyed = surveyed_rules(store)
    measured, unmeasured = measured_rules(config.checks, surveyed or ())
    sides = []
    for figures in contest.figures:
        revision = contest.revisions[figures.name]
        files = store.agent_files(revision)
        if files is not None and not is_dry_run(figures.name):
            sides.append((revision, files, figures.outcomes.trials))
    uses = []
    for rule in measured:
        told: list[Trial] = []
        untold: list[Trial] = []
        for revision, files, trials in sides:
            if not is_told(rule, files):
                untold += [trial for trial in trials if trial.task in tasks]
            elif revision.setup["agent_files"] != "history" or revision.labels.get("overlay"):
                # Of the files of each task's day only the newest are on record, and older ones may lack the rule.
                told += [trial for trial in trials if trial.task in tasks]
        uses.append(use_of(rule, contest.scope, told, untold))
    uses.sort(key=lambda use: (_STANDINGS.index(use.standing), use.untold.rate or 0))
    return Rules(measured=uses, unmeasured=None if surveyed is None else len(unmeasured))


def rules_by_part(
    parts: Sequence[Part], trials: Sequence[Trial], scope: CheckScope, config: Config, surveyed: Sequence[Rule] | None
) -> dict[str, Rules]:
    """Return each part's rules, as an audit's trials show them. A rule belongs to the part that has its words."""
    measured, unmeasured = measured_rules(config.checks, surveyed or ())
    by_part = {}
    for part in parts:
        told = [trial for trial in trials if part.name in trial.parts]
        untold = [trial for trial in trials if part.name not in trial.parts]
        uses = [use_of(rule, scope, told, untold) for rule in measured if has_rule(part.text, rule.says)]
        unseen = sum(has_rule(part.text, rule.says) for rule in unmeasured)
        by_part[part.name] = Rules(measured=uses, unmeasured=None if surveyed is None else unseen)
    return by_part


def describe_rule(use: RuleUse, holder: str = "file") -> str:
    sides = []
    if use.told.trials:
        sides.append(f"{_in_words(use.told)} with the {holder}")
    if use.untold.trials:
        sides.append(f"{_in_words(use.untold)} without")
    if not sides:
        return f"{quoted(use.says)}: no trial put it to the test."
    sentence = f"{quoted(use.says)}: followed {', '.join(sides)}"
    if not use.told.trials:
        sentence += f" the {holder}"
    return f"{sentence}."


def sum_up(rules: Rules) -> str:
    """Return a sentence that counts the rules by their standing, or "" if none is known."""
    standings = Counter(use.standing for use in rules.measured)
    counts = [f"{standings[name]} {_IN_A_COUNT.get(name, name)}" for name in _STANDINGS if standings[name]]
    if rules.unmeasured:
        counts.append(f"{rules.unmeasured} that nothing measures")
    if not counts:
        return ""
    return f"Of {count(len(rules.measured) + (rules.unmeasured or 0), 'rule')}: {'; '.join(counts)}."


def first_screen(rules: Rules) -> Iterator[str]:
    if summary := sum_up(rules):
        yield summary
        worth_a_line = [
            use for use in rules.measured if use.standing not in ("untested", "followed without being told")
        ]
        for use in worth_a_line[:MOST_ON_FIRST_SCREEN]:
            yield f"  {describe_rule(use)}"


def table(uses: Sequence[RuleUse]) -> list[list[str]]:
    rows = [["rule", "with the file", "without", "seen to be", "check"]]
    for use in uses:
        rows.append([quoted(use.says), _in_words(use.told), _in_words(use.untold), use.standing, use.check])
    return rows


def _in_words(share: Share) -> str:
    if not share.trials:
        return "-"
    return f"{percent(share.rate)} ({share.passed} of {share.trials})"
