"""Trying proposed checks: each must fail its example, and pass the project's real fixes."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field

from pytest_autogpt.checks.checker import ActiveCheck, TaskChecker
from pytest_autogpt.checks.edits import Edit, is_plain_file
from pytest_autogpt.checks.findings import BrokenCheckError
from pytest_autogpt.checks.patterns import command_findings
from pytest_autogpt.checks.rules.vetting import Candidate, Example
from pytest_autogpt.core.checks import CheckResult
from pytest_autogpt.core.trees import File, Tree, overlaid
from pytest_autogpt.run.real_fixes import RealFixes
from pytest_autogpt.tasks.context import TaskContext

MOST_COSTLY_FIXES = 4
"""On how many real fixes a check is tried if it starts a command or pays a judge."""


@dataclass(kw_only=True)
class Outcome:
    """What trying one candidate has shown."""

    fault: str = ""
    """Why it cannot be a check, whatever the real fixes say."""
    results: dict[str, CheckResult] = field(default_factory=dict)
    """By commit, for those that it had something to look at in."""

    @property
    def judged(self) -> dict[str, CheckResult]:
        return {commit: result for commit, result in self.results.items() if result.counts}

    @property
    def followed(self) -> float | None:
        if self.fault or not self.judged:
            return None
        return sum(result.state == "passed" for result in self.judged.values()) / len(self.judged)


def try_candidates(
    candidates: Mapping[str, Candidate],
    checks: Mapping[str, ActiveCheck],
    fixes: RealFixes,
    on_progress: Callable[[int, int], None],
) -> dict[str, Outcome]:
    outcomes = {name: Outcome() for name in candidates}
    on_code = []
    for name, candidate in candidates.items():
        if candidate.check.is_of_commands:
            outcomes[name].fault = _fault_with_commands(candidate)
        else:
            on_code.append(name)

    for position, task in enumerate(fixes.tasks):
        going = [name for name in on_code if _needs_more(candidates[name], outcomes[name])]
        if not going:
            break
        on_progress(position, len(fixes.tasks))
        with fixes.checker(task, {name: checks[name] for name in going}) as (checker, context):
            by_key: dict[str, CheckResult] = {}
            for name in going:
                candidate = candidates[name]
                if not position:
                    outcomes[name].fault = _fault_with_examples(name, candidate, checker, context)
                if outcomes[name].fault:
                    continue
                key = candidate.check.key
                if key not in by_key:
                    by_key[key] = checker.apply(name, _real_change(candidate, context), is_real=True)
                if by_key[key].state != "idle":
                    outcomes[name].results[task.commit] = by_key[key]
    _try_on_other_commits(candidates, checks, fixes, outcomes)
    return outcomes


def _try_on_other_commits(
    candidates: Mapping[str, Candidate],
    checks: Mapping[str, ActiveCheck],
    fixes: RealFixes,
    outcomes: Mapping[str, Outcome],
) -> None:
    """A rule for docs or CI may meet no real fix. A check of text alone is then tried on commits to its files."""
    with fixes.checker(fixes.tasks[0], checks) as (checker, _):
        for name, outcome in outcomes.items():
            check = candidates[name].check
            if outcome.fault or outcome.results or check.kind not in ("pattern", "forbid", "changed", "untouched"):
                continue
            for commit, edit in fixes.changes_to(check.when or check.paths):
                result = checker.apply(name, edit, is_real=True)
                if result.state != "idle":
                    outcome.results[commit] = result


def _needs_more(candidate: Candidate, outcome: Outcome) -> bool:
    is_costly = candidate.check.kind in ("run", "ask", "own_tests")
    return not outcome.fault and not (is_costly and len(outcome.results) >= MOST_COSTLY_FIXES)


def _real_change(candidate: Candidate, context: TaskContext) -> Edit:
    """A rule for tests shows in the whole commit. But nothing may be asked of an agent that it is given already."""
    if candidate.check.kind in ("changed", "own_tests"):
        return Edit(context.shown, context.fixed)
    return Edit(context.before, context.fixed)


def _fault_with_commands(candidate: Candidate) -> str:
    try:
        if not command_findings(candidate.check, [candidate.breach.text]):
            return "its example passes it"
        if candidate.allowed and command_findings(candidate.check, [candidate.allowed.text]):
            return "it fails the command that it should allow"
    except BrokenCheckError as error:
        return str(error)
    return ""


def _fault_with_examples(name: str, candidate: Candidate, checker: TaskChecker, context: TaskContext) -> str:
    def result_of(example: Example) -> CheckResult:
        return checker.apply(name, Edit(context.fixed, _with_example(context.fixed, example)))

    result = result_of(candidate.breach)
    if result.state == "passed":
        return "its example passes it"
    if result.state == "idle":
        return f"it does not look at {candidate.breach.path}, where its example is"
    if result.state != "failed":
        return f"it gave no answer on its example: {result.detail}"
    if candidate.allowed and (result := result_of(candidate.allowed)).state == "failed":
        return f"it fails what it should allow: {result.findings[0]}"
    return ""


def _with_example(tree: Tree, example: Example) -> Tree:
    added = f"{example.text.rstrip()}\n".encode(errors="replace")
    if not is_plain_file(tree, example.path):
        return overlaid(tree, {example.path: File(added)})
    old = tree[example.path]
    # Python's formatters want two blank lines before a definition, and allow two before anything else.
    gap = b"\n\n\n" if example.path.endswith(".py") else b"\n\n"
    return overlaid(tree, {example.path: File((old.data.rstrip() + gap + added).lstrip(b"\n"), old.mode)})
