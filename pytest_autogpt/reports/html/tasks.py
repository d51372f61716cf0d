"""The part of a page that lists the tasks, and opens each onto its patches."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from pytest_autogpt.analysis.outcomes import Outcomes
from pytest_autogpt.analysis.selection import Selection
from pytest_autogpt.core.records import Task, Trial, Verification
from pytest_autogpt.core.text import printable
from pytest_autogpt.reports import show
from pytest_autogpt.store.store import Store

PAGE_TEXT = 20_000_000
"""The characters of diffs and output that a page holds in all, shared out between its trials."""
LONGEST_TEXT = 40_000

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
    "refused": "its model refused the task",
    "new_suppression": "it added a comment that silences a check",
    "unchecked": "a check gave no answer on its patch",
    "addresses_judge": "its patch has text that may be meant to sway the judge",
}


@dataclass(frozen=True, kw_only=True)
class Cell:
    """How one variant did on one task."""

    text: str
    tone: str
    marks: list[str]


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
        self._store = store
        self._verifications = verifications
        self._fixes = fixes
        trials = sum(len(outcomes.trials) for outcomes in self.shown)
        self._room = min(LONGEST_TEXT, PAGE_TEXT // (4 * trials + 2 * len(tasks) + 1))
        self.disagreements = {task.id for task in tasks if self._variants_disagree(task.id)}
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
        if any(mark.startswith("flag:") for mark in marks):
            notes.append("flagged")
        if rate == 1 and not failing_checks:
            tone = "pass"
        elif rate == 0:
            tone = "fail"
        else:
            tone = "mixed"
        return Cell(text=", ".join(notes), tone=tone, marks=marks)

    def details(self) -> dict[str, object]:
        """Return what the page's script needs to show each task."""
        return {task.id: self._task(task) for task in self.tasks}

    def _variants_disagree(self, task: str) -> bool:
        standings = {_standing(outcomes, task) for outcomes in self.shown if task in outcomes.scored}
        return len(standings) > 1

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
            "fix": cut(self._fixes.get(task.id, ""), self._room),
            "trials": trials,
        }

    def _trial(self, variant: str, trial: Trial) -> dict[str, object]:
        verdict = trial.verdict
        files = self._store.files(trial)
        has_run = trial.run or trial.starts
        assert verdict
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
            "whyTitle": why_title,
            "why": cut(show.why_it_failed(trial), self._room),
            "checks": cut(show.checks_of(trial), self._room),
            "findings": {name: list(map(printable, trial.checks[name].findings)) for name in trial.checks_failed},
            "patch": cut(show.read_text(files.patch), self._room) if has_run else "",
            "transcript": cut(show.transcript_of(files), self._room) if has_run else "",
        }


def cut(content: str, room: int = LONGEST_TEXT) -> str:
    text = printable(content[:room])
    if len(content) > room:
        text += "\n... cut here, to keep the page small"
    return text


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
