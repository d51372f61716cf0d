"""A variant's row in a report: its figures, and what it is."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass

from pytest_autogpt.analysis.measures import CHECK, Figures
from pytest_autogpt.analysis.outcomes import Outcomes, Score, score, tasks_passed
from pytest_autogpt.core.records import Revision
from pytest_autogpt.reports.mistakes import Mistake

_AGENT_FILES = {
    "history": "the agent files of each task's day",
    "current": "today's agent files",
    "none": "no agent files",
}


@dataclass(frozen=True, kw_only=True)
class SetUp:
    agent: str
    model: str | None
    effort: str | None
    agent_files: str
    without: list[str]
    overlay: str | None
    ref: str | None = None
    """The commit whose agent files it had, in place of the checkout's."""
    runtime: str = ""
    """What its trials ran in, in words."""

    def __str__(self) -> str:
        return ", ".join(filter(None, self._phrases().values()))

    def differences(self, other: "SetUp") -> str:
        """Say what it has where another set-up has something else, or return "" if these words are the same."""
        theirs = other._phrases()
        phrases = []
        for key, ours in self._phrases().items():
            if ours != theirs[key]:
                lacking = f"no {key}"
                phrases.append(f"{ours or lacking} in place of {theirs[key] or lacking}")
        return "; ".join(phrases)

    def _phrases(self) -> dict[str, str]:
        if self.ref:
            files = f"the agent files of {self.ref}"
        else:
            files = _AGENT_FILES[self.agent_files]
        if self.without:
            files += f" without {', '.join(self.without)}"
        return {
            "agent": f"`{self.agent}`",
            "model": f"model {self.model}" if self.model else "",
            "effort": f"effort {self.effort}" if self.effort else "",
            "agent files": files,
            "overlay": f"overlay {self.overlay}" if self.overlay else "",
            "runtime": self.runtime,
        }


@dataclass(frozen=True, kw_only=True)
class Tally:
    passed: float
    tasks: int


@dataclass(frozen=True, kw_only=True)
class VariantRow(Score):
    accepted_rate: float | None
    checks: dict[str, Tally]
    setup: SetUp
    mistakes: list[Mistake]


def variant_row(
    figures: Figures, tasks: Collection[str], revision: Revision, mistakes: Sequence[Mistake] = ()
) -> VariantRow:
    checks = {}
    for name in figures.scope.uses:
        judged = figures.known(CHECK + name, tasks)
        checks[name] = Tally(passed=tasks_passed(figures.rate(CHECK + name), judged), tasks=len(judged))
    return VariantRow(
        **vars(score(figures.outcomes, tasks)),
        accepted_rate=figures.value("accepted", tasks),
        checks=checks,
        setup=set_up_of(revision, figures.outcomes),
        mistakes=list(mistakes),
    )


def set_up_of(revision: Revision, outcomes: Outcomes) -> SetUp:
    setup = revision.setup
    labels = revision.labels
    models_run = sorted({trial.run.model for trial in outcomes.trials if trial.run and trial.run.model})
    without = setup["without"]
    return SetUp(
        agent=labels.get("agent") or str(setup["agent"]).partition(":")[0],
        model=str(setup["model"] or ", ".join(models_run)) or None,
        effort=str(setup["effort"]) or None,
        agent_files=str(setup["agent_files"]),
        without=list(without) if isinstance(without, list) else [],
        overlay=labels.get("overlay") or None,
        ref=labels.get("ref"),
        runtime=runtime_of(outcomes),
    )


def runtime_of(outcomes: Outcomes) -> str:
    """Say what sealed a variant's agents and the tests of their patches."""
    trials = [trial for of_task in outcomes.scored.values() for trial in of_task]
    agents = {run.seal for run in outcomes.scored_runs}
    tests = {trial.verdict.seal for trial in trials if trial.verdict and trial.verdict.seal is not None}
    if not agents:
        return ""
    if not tests or tests == agents:
        return _in_words(agents)
    return f"agent {_in_words(agents)}, tests {_in_words(tests)}"


def _in_words(seals: set[str]) -> str:
    names = " or ".join(sorted(seals - {""}))
    if not names:
        return "not sealed"
    if "" in seals:
        return f"in part sealed by {names}"
    return f"sealed by {names}"
