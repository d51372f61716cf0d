"""A variant's row in a report: its figures, and what it is."""

from dataclasses import dataclass

from pytest_autogpt.analysis.measures import CHECK, Figures
from pytest_autogpt.analysis.outcomes import Outcomes, Score, score, tasks_passed
from pytest_autogpt.core.records import Revision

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
        parts = [f"agent {self.agent}"]
        if self.model:
            parts.append(f"model {self.model}")
        if self.effort:
            parts.append(f"effort {self.effort}")
        if self.ref:
            files = f"the agent files of {self.ref}"
        else:
            files = _AGENT_FILES[self.agent_files]
        if self.without:
            files += f" without {', '.join(self.without)}"
        parts.append(files)
        if self.overlay:
            parts.append(f"overlay {self.overlay}")
        if self.runtime:
            parts.append(self.runtime)
        return ", ".join(parts)


@dataclass(frozen=True, kw_only=True)
class Tally:
    passed: float
    tasks: int


@dataclass(frozen=True, kw_only=True)
class VariantRow(Score):
    accepted_rate: float | None
    checks: dict[str, Tally]
    setup: SetUp


def variant_row(figures: Figures, revision: Revision) -> VariantRow:
    checks = {}
    for name, (outcomes, tasks) in figures.rates.items():
        if name.startswith(CHECK):
            passed = tasks_passed(outcomes, tasks)
            checks[name.removeprefix(CHECK)] = Tally(passed=passed, tasks=len(tasks))
    return VariantRow(
        **vars(score(figures.outcomes, figures.tasks)),
        accepted_rate=figures.value("accepted"),
        checks=checks,
        setup=set_up_of(revision, figures.outcomes),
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
    trials = [trial for trial in outcomes.trials if trial.scored]
    agents = {trial.run.seal for trial in trials if trial.run}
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
