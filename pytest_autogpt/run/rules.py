"""Giving each rule of the agent files a check, for ``autogpt rules``."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import partial

from pytest_autogpt.agents.command import CommandAgent
from pytest_autogpt.agents.files.choice import split_name
from pytest_autogpt.agents.files.discovery import discover
from pytest_autogpt.agents.files.parts import Part, parts_of
from pytest_autogpt.agents.files.reading import Checkout, files_at, read_agent_files
from pytest_autogpt.agents.questions import UnaskedError
from pytest_autogpt.agents.registry import DRY_RUNS
from pytest_autogpt.checks.checker import ActiveCheck
from pytest_autogpt.checks.discovery.suggestions import SuggestedCheck
from pytest_autogpt.checks.rules.proposals import Proposal
from pytest_autogpt.checks.rules.records import STORED_RULES, Rule
from pytest_autogpt.checks.rules.request import make_folder
from pytest_autogpt.checks.rules.vetting import Candidate, DroppedError, Vetting
from pytest_autogpt.core.checks import free_name, has_rule
from pytest_autogpt.core.config import Config
from pytest_autogpt.core.errors import AutogptError
from pytest_autogpt.core.git import Git
from pytest_autogpt.core.text import count, dollars, one_line
from pytest_autogpt.core.trees import Tree
from pytest_autogpt.run.answers import StoredAnswers
from pytest_autogpt.run.budget import Budget
from pytest_autogpt.run.first_config import as_toml
from pytest_autogpt.run.hooks import Hooks
from pytest_autogpt.run.judges import make_judge, set_up_judge
from pytest_autogpt.run.real_fixes import RealFixes
from pytest_autogpt.run.recovery import RecoveryStore, recover
from pytest_autogpt.run.rule_proposals import Proposer, in_batches
from pytest_autogpt.run.rule_trials import Outcome, try_candidates
from pytest_autogpt.run.settling import settled
from pytest_autogpt.store import fingerprint
from pytest_autogpt.store.store import Store

LEAST_FOLLOWED = 0.5


@dataclass(frozen=True, kw_only=True)
class RuleSurvey:
    rules: list[Rule] = field(default_factory=list)
    new_checks: list[SuggestedCheck] = field(default_factory=list)
    """Those that are kept, and that the config lacks."""
    may_retry: list[tuple[Proposal, str]] = field(default_factory=list)
    """The proposals that were dropped and have had only one try, each with the reason."""
    unasked: list[str] = field(default_factory=list)
    """The parts that the budget left no room for."""
    orphans: list[str] = field(default_factory=list)
    """The config's checks whose rules are no longer in the agent files."""
    spent: float = 0
    unpriced: int = 0
    """How many runs reported no cost."""


def parts_with_rules(git: Git) -> list[Part]:
    """Return the parts of every agent's files. Skills and commands load only for some tasks, so they are left out."""
    parts = parts_of(CommandAgent("true {prompt}"), read_agent_files(git, "current"), Checkout(git))
    # A file that is linked to under several agents' names may be there both whole and in sections.
    divided = {split_name(part.name)[0] for part in parts if part.kind == "section"}
    by_text: dict[str, Part] = {}
    for part in parts:
        if part.is_prose and part.name not in divided:
            by_text.setdefault(" ".join(part.text.split()), part)
    return list(by_text.values())


class RuleFinder:
    def __init__(self, git: Git, store: Store, config: Config, hooks: Hooks, say: Callable[[str], None]) -> None:
        self._git = git
        self._store = store
        self._config = config
        self._hooks = hooks
        self._say = say
        self._parts = parts_with_rules(git)
        self._project = Checkout(git)
        self._vetting = Vetting(config, self._parts, self._project)
        self._budget = Budget(config.bench.budget)
        self._answers = StoredAnswers(store, self._budget)
        self._outcomes: dict[Proposal, Outcome] = {}

    def survey(self, on_progress: Callable[[int, int], None], *, retries: bool) -> RuleSurvey:
        if not self._parts:
            raise AutogptError("This checkout has no agent files, such as AGENTS.md or CLAUDE.md, so it has no rules.")
        hook = self._hooks.prepare_snapshot if self._hooks.changes_snapshots() else None
        with RealFixes(self._git, settled(self._git, self._config, self._say), hook) as fixes:
            if not fixes.tasks:
                raise AutogptError("The history has no real fix to try checks on. `autogpt doctor` says why.")
            # A killed run may have left an answer that is paid for.
            recover(RecoveryStore(self._git, self._store), self._hooks.find_agent)
            proposer = self._proposer(fixes)
            stored = proposer.stored(self._parts)
            for batch in in_batches([part for part in self._parts if part.name not in stored]):
                self._pay(proposer, f"about {count(len(batch), 'part')}", partial(proposer.ask, batch))
            survey = self._survey(proposer, fixes, on_progress)
            if retries and survey.may_retry:
                answered = [part for part in self._parts if part.name not in survey.unasked]
                about = f"again about {count(len(survey.may_retry), 'dropped proposal')}"
                self._pay(proposer, about, partial(proposer.ask_again, answered, survey.may_retry))
                survey = self._survey(proposer, fixes, on_progress)
        self._store.remember(STORED_RULES, survey.rules)
        return survey

    def _proposer(self, fixes: RealFixes) -> Proposer:
        name = self._config.bench.agent
        if name in DRY_RUNS:
            raise AutogptError(f"{name} cannot propose checks. Name an agent that answers questions, with --agent.")
        agent = self._hooks.find_agent(name, self._config)
        changed_lately = [path for task in fixes.tasks for path in (*task.source_files, *task.test_files)]
        own = [SuggestedCheck(name=name, check=check, why="") for name, check in self._config.checks.items()]

        def folder_for(parts: Sequence[Part]) -> Tree:
            existing = "\n".join(map(as_toml, own))
            return make_folder(parts, self._project, changed_lately, self._vetting.commands, existing)

        return Proposer(
            agent=agent,
            agent_key=fingerprint.of_agent(agent, name),
            config=self._config,
            runtime=fixes.runtime,
            store=self._store,
            answers=self._answers,
            folder_for=folder_for,
        )

    def _pay(self, proposer: Proposer, about: str, ask: Callable[[], None]) -> None:
        proposer.agent.check()
        cap = f"cap {dollars(self._budget.cap)}" if self._budget.cap else "no cap"
        self._say(f"Asking {proposer.agent.name} {about}; {cap}.")
        try:
            ask()
        except UnaskedError:
            self._say("The budget is spent, so it was not asked.")

    def _survey(self, proposer: Proposer, fixes: RealFixes, on_progress: Callable[[int, int], None]) -> RuleSurvey:
        answers = proposer.stored(self._parts)
        proposals = list(dict.fromkeys(proposal for answer in answers.values() for proposal in answer.proposals))
        retried = {text for answer in answers.values() for text in answer.retried}
        candidates = self._try(proposals, fixes, on_progress)
        survey = RuleSurvey(
            unasked=[part.name for part in self._parts if part.name not in answers],
            orphans=[name for name, check in self._config.checks.items() if check.says and not self._has(check.says)],
            spent=self._budget.spent,
            unpriced=self._budget.unknown,
        )
        for proposal in proposals:
            if not proposal.name:
                survey.rules.append(_unchecked(proposal))
                continue
            outcome = self._outcomes[proposal]
            rule = Rule(part=proposal.part, says=proposal.says, followed=outcome.followed, fixes=len(outcome.judged))
            if own := self._own_check_of(proposal):
                survey.rules.append(replace(rule, check=own, key=self._config.checks[own].key))
            elif why := _why_dropped(outcome, candidates.get(proposal)):
                survey.rules.append(replace(rule, why=why, is_ignored=self._is_ignored(proposal.says, outcome)))
                if proposal.text not in retried:
                    survey.may_retry.append((proposal, why))
            else:
                candidate = candidates[proposal]
                name = candidate.existing or self._add(candidate, proposal.name, rule, survey.new_checks)
                survey.rules.append(replace(rule, check=name, key=candidate.check.key))
        return survey

    def _try(
        self, proposals: Sequence[Proposal], fixes: RealFixes, on_progress: Callable[[int, int], None]
    ) -> dict[Proposal, Candidate]:
        """Try the proposals that have not been tried yet. Return all that were fit to be."""
        candidates = {}
        for proposal in proposals:
            try:
                if proposal.name:
                    candidates[proposal] = self._vetting.candidate(proposal)
            except DroppedError as error:
                self._outcomes[proposal] = Outcome(fault=str(error))
        untried = {
            str(number): proposal for number, proposal in enumerate(candidates) if proposal not in self._outcomes
        }
        chosen = {label: candidates[proposal] for label, proposal in untried.items()}
        checks = {label: self._active(candidate, fixes) for label, candidate in chosen.items()}
        for label, outcome in try_candidates(chosen, checks, fixes, on_progress).items():
            self._outcomes[untried[label]] = outcome
        return candidates

    def _active(self, candidate: Candidate, fixes: RealFixes) -> ActiveCheck:
        check = candidate.check
        if not check.ask:
            return ActiveCheck(check=check)
        set_up = set_up_judge(check, self._config, self._hooks, self._git)
        judge = make_judge(check, set_up, self._config, self._hooks, fixes.runtime, self._answers)
        return ActiveCheck(check=check, judge=judge)

    def _own_check_of(self, proposal: Proposal) -> str:
        """Return the config's check of the same rule, which its users may have edited, and which stays as it is."""
        names = [name for name, check in self._config.checks.items() if check.says and check.says == proposal.says]
        if proposal.name in names:
            return proposal.name
        return next(iter(names), "")

    def _add(self, candidate: Candidate, wanted: str, rule: Rule, new_checks: list[SuggestedCheck]) -> str:
        """Add a check to those that are new, unless another rule has brought the same. Return its name."""
        for suggested in new_checks:
            if suggested.check.key == candidate.check.key:
                return suggested.name
        name = free_name(wanted, [*self._config.checks, *(suggested.name for suggested in new_checks)])
        why = "proposed by a model"
        if rule.followed is not None:
            why += f"; {round(rule.followed * rule.fixes)} of {rule.fixes} recent commits pass it"
        # The judge stays that of [bench], whatever that becomes.
        check = replace(candidate.check, judge="", judge_model="")
        new_checks.append(SuggestedCheck(name=name, check=check, why=why))
        return name

    def _is_ignored(self, says: str, outcome: Outcome) -> bool:
        """A commit from before a rule was written has not broken it."""
        since = {commit: result for commit, result in outcome.results.items() if self._had(says, f"{commit}^")}
        followed = replace(outcome, results=since).followed
        return followed is not None and followed < LEAST_FOLLOWED

    def _had(self, says: str, ref: str) -> bool:
        return any(has_rule(file.text, says) for file in discover(files_at(self._git, ref)).files.values())

    def _has(self, says: str) -> bool:
        return any(has_rule(part.text, says) for part in self._parts)


def _unchecked(proposal: Proposal) -> Rule:
    try:
        table = proposal.table()
    except (ValueError, RecursionError):
        table = {}
    why = one_line(str(table.get("why", "no check was proposed")), 300)
    return Rule(part=proposal.part, says=proposal.says, why=why, visible=table.get("visible") is not False)


def _why_dropped(outcome: Outcome, candidate: Candidate | None) -> str:
    if outcome.fault or not candidate:
        return outcome.fault
    if candidate.check.is_of_commands:
        return ""
    if outcome.followed is None:
        details = [result.detail for result in outcome.results.values()]
        return next(iter(details), "no recent real fix has anything for it to look at")
    if outcome.followed < LEAST_FOLLOWED:
        failed = [result for result in outcome.judged.values() if result.state == "failed"]
        return f"{len(failed)} of {len(outcome.judged)} recent commits fail it, as in {failed[0].findings[0]}"
    return ""
