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
        self.tasks, self.shown, self.common = tasks, selection.shown, selection.common
        self._store, self._verifications, self._fixes = store, verifications, fixes
        trials = sum(len(each.trials) for each in self.shown)
        self._room = min(LONGEST_TEXT, PAGE_TEXT // (4 * trials + 2 * len(tasks) + 1))
        self.disagreements = {
            task.id for task in tasks if len({_standing(e, task.id) for e in self.shown if task.id in e.scored}) > 1
        }
        self.tallies = {
            each.name: Counter(mark for task in tasks for trial in each.of(task.id) for mark in _marks(trial))
            for each in self.shown
        }
        """How many of each variant's trials have each mark: an ending, a failed check or a flag."""
        present = {mark for tally in self.tallies.values() for mark in tally}
        endings = [f"ended:{reason}" for reason in REASONS]
        self.marks = {mark: _label(mark) for mark in (*endings, *sorted(present)) if mark in present}

    def labels(self, task: Task) -> list[str]:
        """Return a task's source, unless that is the history, and its flags."""
        return [*[task.source] * bool(task.recipe), *self._verifications.get(task.id, Verification()).flags]

    def cell(self, outcomes: Outcomes, task: str) -> Cell:
        marks = sorted({mark for trial in outcomes.of(task) for mark in _marks(trial)})
        if task not in outcomes.scored:
            return Cell(text="error" if marks else "not run", tone="muted", marks=marks)
        rate, refused = _standing(outcomes, task)
        notes = [
            *["fails a check"] * bool(refused),
            *["error"] * (task in outcomes.errored),
            *["flagged"] * any(mark.startswith("flag:") for mark in marks),
        ]
        tone = "pass" if rate == 1 and not refused else "fail" if rate == 0 else "mixed"
        return Cell(text=", ".join([outcomes.tally(task), *notes]), tone=tone, marks=marks)

    def details(self) -> dict[str, object]:
        """Return what the page's script needs to show each task."""
        return {
            task.id: {
                "prompt": cut(task.prompt, self._room),
                "targets": cut(
                    "\n".join(self._verifications.get(task.id, Verification()).fail_to_pass), self._room // 8
                ),
                "fix": cut(self._fixes.get(task.id, ""), self._room),
                "trials": [self._trial(each.name, trial) for each in self.shown for trial in each.of(task.id)],
            }
            for task in self.tasks
        }

    def _trial(self, variant: str, trial: Trial) -> dict[str, object]:
        verdict, files, has_run = trial.verdict, self._store.files(trial), trial.run or trial.starts
        assert verdict
        facts = {label: value for label, value in show.facts_of(trial).items() if label != "flags"}
        return {
            "variant": variant,
            "name": show.label_of(variant, trial),
            "reason": verdict.reason,
            "label": REASONS[verdict.reason],
            "marks": _marks(trial),
            "facts": printable(" · ".join(f"{label}: {value}" for label, value in facts.items())),
            "flags": [printable(_label(f"flag:{flag}")) for flag in trial.flags],
            "whyTitle": "Test output" if verdict.failures else "What happened" if trial.scored else "The error",
            "why": cut(show.why_it_failed(trial), self._room),
            "checks": cut(show.checks_of(trial), self._room),
            "findings": {name: list(map(printable, trial.checks[name].findings)) for name in trial.checks_failed},
            "patch": cut(show.read_text(files.patch), self._room) if has_run else "",
            "transcript": cut(show.transcript_of(files), self._room) if has_run else "",
        }


def cut(content: str, room: int = LONGEST_TEXT) -> str:
    return printable(content[:room]) + "\n... cut here, to keep the page small" * (len(content) > room)


def _marks(trial: Trial) -> list[str]:
    ending = [f"ended:{trial.verdict.reason}"] if trial.verdict else []
    return [*ending, *(f"check:{name}" for name in trial.checks_failed), *(f"flag:{flag}" for flag in trial.flags)]


def _label(mark: str) -> str:
    kind, _, name = mark.partition(":")
    if kind == "flag":
        return f"flagged {name}" + (f": {FLAGS[name]}" if name in FLAGS else "")
    return REASONS[name] if kind == "ended" else f"failed the check {name}"


def _standing(outcomes: Outcomes, task: str) -> tuple[float, float]:
    """Return the share of a task's trials that are solved, and the share that are solved and fail a check."""
    trials = outcomes.scored[task]
    return outcomes.rate(task), sum(trial.passed and bool(trial.checks_failed) for trial in trials) / len(trials)
