"""Asking an agent for checks of the rules in some parts. A part is paid for again only once its text has changed."""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace

from pytest_autogpt.agents.base import Agent
from pytest_autogpt.agents.files.parts import Part
from pytest_autogpt.checks.rules.proposals import LARGEST_FILE, PROPOSALS_FILE, Proposal, read_proposals
from pytest_autogpt.checks.rules.request import write_prompt
from pytest_autogpt.core.checks import has_rule
from pytest_autogpt.core.config import Config
from pytest_autogpt.core.diffs import apply_patch
from pytest_autogpt.core.errors import AutogptError
from pytest_autogpt.core.keys import digest
from pytest_autogpt.core.text import one_line
from pytest_autogpt.core.trees import Tree
from pytest_autogpt.run.answers import StoredAnswers, ask_once
from pytest_autogpt.runtime.protocol import Runtime
from pytest_autogpt.store.store import Store

MOST_TOKENS = 8000
"""Of the parts in one request. With more, a model passes over rules."""

_STORED = "rule-proposals"


@dataclass(frozen=True, kw_only=True)
class PartAnswer:
    proposals: list[Proposal] = field(default_factory=list)
    retried: list[str] = field(default_factory=list)
    """The texts of those that came from a second try, or stand after one."""


@dataclass(frozen=True, kw_only=True)
class Proposer:
    agent: Agent
    agent_key: str
    config: Config
    runtime: Runtime
    store: Store
    answers: StoredAnswers
    folder_for: Callable[[Sequence[Part]], Tree]

    def stored(self, parts: Sequence[Part]) -> dict[str, PartAnswer]:
        """Return the answers that there are, by the names of their parts."""
        known = self.store.remembered(_STORED, dict[str, PartAnswer]) or {}
        return {part.name: known[self._key_of(part)] for part in parts if self._key_of(part) in known}

    def ask(self, parts: Sequence[Part]) -> None:
        """Ask about these parts in one request, and store the answer for each."""
        proposals, is_whole = self._ask(parts, write_prompt(self.config.bench))
        answers = {part.name: PartAnswer() for part in parts}
        for proposal in proposals:
            placed = _placed(proposal, parts)
            answers.get(placed.part, answers[parts[0].name]).proposals.append(placed)
        if not is_whole:
            parts = [part for part in parts if answers[part.name].proposals]
        self._save(parts, answers)

    def ask_again(self, parts: Sequence[Part], dropped: Sequence[tuple[Proposal, str]]) -> None:
        """Say why some proposals were dropped, and put what comes back in their place. Each has one more try."""
        answers = self.stored(parts)
        old = [proposal for proposal, _ in dropped]
        parts = [part for part in parts if any(proposal in old for proposal in answers[part.name].proposals)]
        prompt = write_prompt(self.config.bench, dropped)
        new = [_placed(proposal, parts) for proposal in self._ask(parts, prompt)[0]]
        for part in parts:
            answer = answers[part.name]
            standing = [proposal for proposal in answer.proposals if proposal not in old]
            said = {proposal.says for proposal in standing}
            added = [proposal for proposal in new if proposal.part == part.name and proposal.says not in said]
            unanswered = [
                proposal for proposal in answer.proposals if proposal in old and not _is_among(proposal, added)
            ]
            retried = [*answer.retried, *(proposal.text for proposal in (*added, *unanswered))]
            answers[part.name] = PartAnswer(proposals=[*standing, *added, *unanswered], retried=retried)
        self._save(parts, answers)

    def _ask(self, parts: Sequence[Part], prompt: str) -> tuple[list[Proposal], bool]:
        """Return the proposals, and whether the agent got to its end."""
        key = digest([prompt, list(map(self._key_of, parts))])
        given = self.folder_for(parts)
        raw, run = ask_once(
            self.agent, prompt, key, config=self.config, runtime=self.runtime, answers=self.answers, given=given
        )
        file = apply_patch({}, raw.patch).get(PROPOSALS_FILE)
        is_whole = not (run.unavailable or run.timed_out)
        if file and len(file.data) <= LARGEST_FILE:
            proposals = read_proposals(file.text)
            has_no_rules = is_whole and not re.search(r"(?m)^\s*[^#\s]", file.text)
            if proposals or has_no_rules:
                return proposals, is_whole
        if not is_whole:
            raise AutogptError(f"{self.agent.name} did not answer: {one_line(run.unavailable or 'it ran out of time')}")
        # There is nothing to keep, so the next run may ask again.
        self.store.judge_files(key).mark_read()
        message = f"{self.agent.name} wrote no {PROPOSALS_FILE} with proposals in it."
        if file and len(file.data) > LARGEST_FILE:
            message = f"{self.agent.name} wrote a {PROPOSALS_FILE} of more than {LARGEST_FILE:,} bytes."
        message += " Run this again, or name another agent."
        if run.final_message:
            message += f" It said: {one_line(run.final_message)}"
        raise AutogptError(message)

    def _save(self, parts: Sequence[Part], answers: Mapping[str, PartAnswer]) -> None:
        new = {self._key_of(part): answers[part.name] for part in parts}
        self.store.update_remembered(_STORED, dict[str, PartAnswer], lambda known: (known or {}) | new)

    def _key_of(self, part: Part) -> str:
        bench = self.config.bench
        kinds_offered = [bool(bench.judge), bench.hide_tests]
        return digest([part.name, part.text.split(), self.agent_key, bench.model, bench.effort, kinds_offered])


def in_batches(parts: Sequence[Part]) -> list[list[Part]]:
    batches: list[list[Part]] = []
    for part in parts:
        if not batches or sum(other.tokens for other in batches[-1]) + part.tokens > MOST_TOKENS:
            batches.append([])
        batches[-1].append(part)
    return batches


def _placed(proposal: Proposal, parts: Sequence[Part]) -> Proposal:
    """Give a proposal the part that has its words, if it names another."""
    holders = [part.name for part in parts if has_rule(part.text, proposal.says)]
    if holders and proposal.part not in holders:
        return replace(proposal, part=holders[0])
    return proposal


def _is_among(proposal: Proposal, others: Sequence[Proposal]) -> bool:
    return any(other.says == proposal.says or (other.name and other.name == proposal.name) for other in others)
