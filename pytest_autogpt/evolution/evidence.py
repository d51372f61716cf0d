"""The files that the learner is given. It is handed training trials only, and nothing else is read here."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from pytest_autogpt.agents.files.parts import Part
from pytest_autogpt.analysis.checks import CheckScope
from pytest_autogpt.analysis.mistakes import cases_by_kind
from pytest_autogpt.analysis.outcomes import Outcomes
from pytest_autogpt.core.checks import Check
from pytest_autogpt.core.config import Objective
from pytest_autogpt.core.records import Trial
from pytest_autogpt.core.text import count, dollars, seconds
from pytest_autogpt.core.trees import File, Tree
from pytest_autogpt.evolution.leaks import Censor
from pytest_autogpt.evolution.skills.library import Library
from pytest_autogpt.reports.mistakes import find_mistakes
from pytest_autogpt.reports.show import checks_of, facts_of, read_text, transcript_of, why_it_failed
from pytest_autogpt.store.store import Store

LONGEST_FILE = 20_000
SUCCESSES_SHOWN = 3
"""The most passing trials that the learner is shown from the cheapest, and again from the costliest.
Where the objective is to spend less, it is shown twice as many."""

_DOT_AT_START_OF_NAME = re.compile(r"(^|/)\.")


@dataclass(frozen=True, kw_only=True)
class Evidence:
    trials: Sequence[Trial]
    fixes: Mapping[str, str]
    """Each task's real fix, as a diff."""
    objective: Objective
    checks: Mapping[str, Check]
    agent_files: Tree
    parts: Sequence[Part]
    """The parts of the agent files that may be cut."""
    censor: Censor
    """It takes out the lines of held-out tasks, which a training trial may have read or written."""

    def files(self, store: Store, library: Library) -> Tree:
        groups = self._groups()
        texts = {"README.md": self.censor("\n".join(self._overview(groups, store)))}
        for group, members in groups.items():
            for trial in members:
                for name, text in _trial_files(trial, self.fixes[trial.task], store).items():
                    texts[f"{group}/{trial.task}/{name}"] = self.censor(text)
        for path, file in self.agent_files.items():
            if b"\0" not in file.data:
                texts[f"harness/{_inert(path)}"] = file.text
        part_lines = [f"- {part.name} ({count(part.tokens, 'token')})\n" for part in self.parts]
        texts["parts.md"] = "".join(part_lines)
        # Only the text of earlier skills is given. How they fared on held-out tasks is a held-out result.
        for skill in library.skills():
            texts[f"tried/{skill.name}.{skill.version}.txt"] = skill.text

        tree = {}
        for name, text in texts.items():
            tree[f"evidence/{name}"] = File(_shortened(text).encode(errors="replace"))
        return tree

    def _groups(self) -> dict[str, list[Trial]]:
        passes = [trial for trial in self.trials if trial.passed]
        if self.objective in ("cost", "time"):
            shown = 2 * SUCCESSES_SHOWN
        else:
            shown = SUCCESSES_SHOWN
            passes = [trial for trial in passes if not trial.checks_failed]
        passes.sort(key=self._expense)
        half = (len(passes) + 1) // 2
        cheap = passes[: min(shown, half)]
        others = passes[len(cheap) :]
        return {
            "failed": [trial for trial in self.trials if not trial.passed],
            "not-accepted": [trial for trial in self.trials if trial.passed and trial.checks_failed],
            "solved-cheaply": cheap,
            "solved-dearly": others[-shown:],
        }

    def _overview(self, groups: Mapping[str, Sequence[Trial]], store: Store) -> Iterator[str]:
        tasks = store.all_tasks()
        yield f"# The agent failed the tests of {len(groups['failed'])} of {len(self.trials)} tasks"
        yield from self._mistakes()
        for group, members in groups.items():
            yield from ("", f"## {group}/", "")
            for trial in members:
                yield f"- {trial.task}: {tasks[trial.task].title} ({_summary_of(trial)})"
        yield ""

    def _mistakes(self) -> Iterator[str]:
        outcomes = Outcomes("", self.trials)
        scope = CheckScope(self.checks, [outcomes], outcomes.scored)
        cases = cases_by_kind(outcomes, scope)
        texts = {path: file.text for path, file in self.agent_files.items()}
        if cases:
            yield from ("", "## Its mistakes, the most frequent first")
        for mistake in find_mistakes(outcomes, scope, self.checks, texts):
            yield from ("", f"### {mistake.kind}, in {count(mistake.trials, 'trial')}", "", mistake.text)
            if mistake.has_rule:
                yield f"It ignores this rule of its instructions: {mistake.rule}"
            for case in cases[mistake.kind]:
                yield f"- {case.trial.task}: {case.detail}"

    def _expense(self, trial: Trial) -> tuple[float, ...]:
        run = trial.run
        assert run
        if self.objective == "time":
            return (run.duration_s,)
        return run.cost_usd or 0, run.input_tokens or 0, run.duration_s


def _summary_of(trial: Trial) -> str:
    assert trial.run
    assert trial.verdict
    facts: list[str] = [trial.verdict.reason]
    facts += [f"failed the check {name}" for name in trial.checks_failed]
    facts += trial.flags
    facts.append(seconds(trial.run.duration_s))
    facts.append(dollars(trial.run.cost_usd))
    return ", ".join(facts)


def _trial_files(trial: Trial, fix: str, store: Store) -> dict[str, str]:
    """Return the files that describe one trial to the learner, by name."""
    assert trial.verdict
    files = store.files(trial)
    facts = [f"outcome: {trial.verdict.reason}"]
    facts += [f"{label}: {value}" for label, value in facts_of(trial).items()]
    return {
        "prompt.txt": read_text(files.prompt),
        "agent.diff": read_text(files.patch),
        "real-fix.diff": fix,
        "result.txt": "\n".join([*facts, "", why_it_failed(trial), "", checks_of(trial)]),
        "transcript.txt": transcript_of(files),
    }


def _inert(path: str) -> str:
    """Return a name that no agent loads. Under its own name, the learner would take the file as instructions."""
    return _DOT_AT_START_OF_NAME.sub(r"\1dot-", path) + ".txt"


def _shortened(text: str) -> str:
    if len(text) <= LONGEST_FILE:
        return text
    half = LONGEST_FILE // 2
    return f"{text[:half]}\n[... left out ...]\n{text[-half:]}"
