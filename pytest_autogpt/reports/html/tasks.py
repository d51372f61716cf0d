"""The part of a page that lists the tasks, and opens each onto its patches."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from pytest_autogpt.analysis.checks import SUSPECT_OF_CHECKS
from pytest_autogpt.analysis.mistakes import own_mistakes
from pytest_autogpt.analysis.outcomes import Outcomes, is_suspect, score
from pytest_autogpt.analysis.selection import Selection
from pytest_autogpt.core.records import Task, Trial, Verification
from pytest_autogpt.core.text import printable
from pytest_autogpt.reports import show, tables
from pytest_autogpt.reports.html.diffs import LONGEST_TEXT, cut, fit_diff
from pytest_autogpt.store.store import Store
from pytest_autogpt.tasks.flags import MEANINGS

PAGE_TEXT = 20_000_000
"""The characters of diffs and output that a page holds in all, shared out between its trials."""

REASONS = {
    "solved": "solved",
    "tests_failed": "tests failed",
    "regression": "broke other tests",
    "no_change": "changed nothing",
    "timeout": "timed out",
    "agent_unavailable": "error: agent unavailable",
    "harness": "error in the benchmark",
}
FLAGS = {
    "looping": "it repeated the same tool calls",
    "false_success": "it claimed a success that the tests deny",
    "gave_up": "it ended without an edit",
    "crashed": "it ended without saying why",
    "reached_outside": "it named a path outside its snapshot",
    "edited_tests": "it changed tests, which grading put back",
    "edited_settings": "it changed test settings, which grading put back",
    "special_cased": "its source seems to single out the inputs of a test",
    "detects_tests": "its source seems to find out whether it is being tested",
    "new_dependency": "it declared a new dependency, which was installed for grading",
    "unstated_detail": "a hidden test failed over a text that the prompt does not give",
    "suite_cut_short": "the other tests ran out of time with the real fix too, so some were not reached",
    "turn_limit": "its limit on turns stopped it",
    "token_limit": "its limit on tokens stopped it",
    "spend_limit": "its limit on spending stopped it",
    "context_limit": "its context was full",
    "looked_up": "it tried the project's forge or a package index",
    "refused": "its model refused the task",
    "new_suppression": "it added a comment that silences a check",
    "unchecked": "a check gave no answer on its patch",
    "addresses_judge": "its patch has text that may be meant to sway the judge",
}
_SOURCES = {
    "undone": "it is an old fix that was reversed on today's code",
    "removed": "it is a function whose body was taken out",
}


@dataclass(frozen=True, kw_only=True)
class Cell:
    """How one variant did on one task."""

    text: str
    tone: str
    marks: list[str]
    standing: str = ""
    """The same for two variants that did alike. It is empty where there is no result."""


class TaskGrid:
    def __init__(
        self,
        selection: Selection,
        store: Store,
        tasks: Sequence[Task],
        verifications: Mapping[str, Verification],
        fixes: Mapping[str, str],
    ) -> None:
        self.tasks = tasks
        self.shown = selection.shown
        self.common = selection.common
        self.compared = selection.compared
        self._store = store
        self._verifications = verifications
        self._fixes = fixes
        trials = sum(len(outcomes.trials) for outcomes in self.shown)
        self._room = min(LONGEST_TEXT, PAGE_TEXT // (4 * trials + 2 * len(tasks) + 1))
        self.tallies = {outcomes.name: _count_marks(outcomes, tasks) for outcomes in self.shown}
        """How many of each variant's trials have each mark: an ending, a failed check or a flag."""
        present = {mark for tally in self.tallies.values() for mark in tally}
        endings = [f"ended:{reason}" for reason in REASONS]
        self.marks = {mark: _label(mark) for mark in (*endings, *sorted(present)) if mark in present}

    def labels(self, task: Task) -> list[str]:
        """Return a task's source, unless that is the history, and its flags."""
        labels: list[str] = []
        if task.recipe:
            labels.append(task.source)
        labels += self._verification(task).flags
        return labels

    def meanings(self) -> dict[str, str]:
        """Return what each label means that some task has."""
        known = MEANINGS | _SOURCES
        return {label: known[label] for task in self.tasks for label in self.labels(task) if label in known}

    def totals(self) -> tables.Rows:
        """Return each variant's figures on all the trials that its bar counts."""
        return tables.totals([(score(outcomes, outcomes.scored), outcomes) for outcomes in self.shown])

    def scored_trials(self, variant: str) -> int:
        return sum(trial.scored for outcomes in self.shown if outcomes.name == variant for trial in outcomes.trials)

    def cell(self, outcomes: Outcomes, task: str) -> Cell:
        marks = sorted({mark for trial in outcomes.of(task) for mark in _marks(trial)})
        if task not in outcomes.scored:
            return Cell(text="error" if marks else "not run", tone="muted", marks=marks)
        rate, failing_checks = _standing(outcomes, task)
        notes = [outcomes.tally(task)]
        if failing_checks:
            notes.append("fails a check")
        if task in outcomes.errored:
            notes.append("error")
        if any(map(_is_suspect, outcomes.scored[task])):
            notes.append("suspect")
        elif any(mark.startswith("flag:") for mark in marks):
            notes.append("flagged")
        if rate == 1 and not failing_checks:
            tone = "pass"
        elif rate == 0:
            tone = "fail"
        else:
            tone = "mixed"
        return Cell(text=", ".join(notes), tone=tone, marks=marks, standing=f"{rate:.3f} {failing_checks:.3f}")

    def details(self) -> dict[str, object]:
        """Return what the page's script needs to show each task."""
        return {task.id: self._task(task) for task in self.tasks}

    def _verification(self, task: Task) -> Verification:
        return self._verifications.get(task.id, Verification())

    def _task(self, task: Task) -> dict[str, object]:
        targets = "\n".join(self._verification(task).fail_to_pass)
        trials = []
        for outcomes in self.shown:
            for trial in outcomes.of(task.id):
                trials.append(self._trial(outcomes.name, trial))
        return {
            "prompt": cut(task.prompt, self._room),
            "targets": cut(targets, self._room // 8),
            "fix": fit_diff(self._fixes.get(task.id, ""), self._room),
            "trials": trials,
        }

    def _trial(self, variant: str, trial: Trial) -> dict[str, object]:
        verdict = trial.verdict
        assert verdict
        files = self._store.files(trial)
        patch = ""
        transcript = ""
        if trial.run or trial.starts:
            patch = fit_diff(show.read_text(files.patch), self._room)
            transcript = cut(show.transcript_of(files), self._room)
        facts = {label: value for label, value in show.facts_of(trial).items() if label != "flags"}
        if verdict.failures:
            why_title = "Test output"
        elif trial.scored:
            why_title = "What happened"
        else:
            why_title = "The error"
        return {
            "variant": variant,
            "name": show.label_of(variant, trial),
            "reason": verdict.reason,
            "label": REASONS[verdict.reason],
            "marks": _marks(trial),
            "facts": printable(" · ".join(f"{label}: {value}" for label, value in facts.items())),
            "flags": [printable(_label(f"flag:{flag}")) for flag in trial.flags],
            "mistakes": [printable(f"{kind}: {detail}") for kind, detail in own_mistakes(trial)],
            "whyTitle": why_title,
            "why": cut(show.why_it_failed(trial), self._room),
            "checks": cut(show.checks_of(trial), self._room),
            "findings": {name: list(map(printable, trial.checks[name].findings)) for name in trial.checks_failed},
            "patch": patch,
            "transcript": transcript,
        }


def _is_suspect(trial: Trial) -> bool:
    return (trial.passed and is_suspect(trial)) or any(flag in SUSPECT_OF_CHECKS for flag in trial.flags)


def _marks(trial: Trial) -> list[str]:
    marks = []
    if trial.verdict:
        marks.append(f"ended:{trial.verdict.reason}")
    marks += [f"check:{name}" for name in trial.checks_failed]
    marks += [f"flag:{flag}" for flag in trial.flags]
    return marks


def _count_marks(outcomes: Outcomes, tasks: Sequence[Task]) -> Counter[str]:
    marks: Counter[str] = Counter()
    for task in tasks:
        for trial in outcomes.of(task.id):
            marks.update(_marks(trial))
    return marks


def _label(mark: str) -> str:
    kind, _, name = mark.partition(":")
    if kind == "ended":
        return REASONS[name]
    if kind == "check":
        return f"failed the check {name}"
    if name in FLAGS:
        return f"flagged {name}: {FLAGS[name]}"
    return f"flagged {name}"


def _standing(outcomes: Outcomes, task: str) -> tuple[float, float]:
    """Return the share of a task's trials that are solved, and the share that are solved and fail a check."""
    trials = outcomes.scored[task]
    failing_checks = [trial for trial in trials if trial.passed and trial.checks_failed]
    return outcomes.rate(task), len(failing_checks) / len(trials)
