"""The checks that a project already has: found in its files and history, and kept if its real fixes pass them."""

import re
from collections.abc import Callable, Sequence

from pytest_autogpt.agents.files.reading import Checkout
from pytest_autogpt.checks.checker import ActiveCheck
from pytest_autogpt.checks.commands import NOT_THERE_YET
from pytest_autogpt.checks.discovery.ast_grep import find_patterns
from pytest_autogpt.checks.discovery.commands import find_commands
from pytest_autogpt.checks.discovery.habits import find_changelog_check
from pytest_autogpt.checks.discovery.settings import checks_from_settings
from pytest_autogpt.checks.discovery.suggestions import SuggestedCheck, Suggestions
from pytest_autogpt.checks.discovery.unreadable import unreadable_sources
from pytest_autogpt.checks.globs import why_blind
from pytest_autogpt.core.checks import Check, CheckResult, free_name
from pytest_autogpt.core.config import Config
from pytest_autogpt.core.git import Git
from pytest_autogpt.core.heartbeat import heartbeat
from pytest_autogpt.core.text import count
from pytest_autogpt.run.real_fixes import RealFixes
from pytest_autogpt.run.settling import settled

VOTES = 2
"""A check is kept once this many real fixes have passed it, and dropped once as many have not."""
MOST_TRIED = 6


def find_checks(git: Git, config: Config, on_progress: Callable[[str], None] = lambda text: None) -> Suggestions:
    """Return the checks that `config` lacks."""
    tree = Checkout(git)
    commands = find_commands(tree)
    candidates = commands.checks
    if not candidates and not commands.left_out:
        candidates = list(checks_from_settings(tree))
    patterns = Suggestions()
    if not any("ast-grep" in suggested.check.run for suggested in candidates):
        patterns = find_patterns(tree)
    left_out = unreadable_sources(tree) | commands.left_out | patterns.left_out
    candidates = _named_apart([*candidates, *patterns.checks], config)

    if candidates:
        config = settled(git, config, on_progress)
        on_progress(f"Trying {count(len(candidates), 'check')} of the project's own on its newest real fixes.")
    with heartbeat(on_progress, "Reading the newest commits") as now_doing, RealFixes(git, config) as fixes:
        results = _try_on(fixes, candidates, now_doing)
        kept = []
        for suggested in candidates:
            if why := why_blind(suggested.check, tree) or _why_dropped(results[suggested.name]):
                left_out[describe_demand(suggested)] = why
            else:
                kept.append(suggested)
        changelog = find_changelog_check(git, fixes.tasks)
    if changelog and "changelog" not in config.checks:
        kept = _named_apart([*kept, changelog], config)
    return Suggestions(checks=kept, left_out=left_out)


def describe_demand(suggested: SuggestedCheck) -> str:
    check = suggested.check
    if check.run:
        return f"`{check.run}`"
    if check.changed:
        return f"a change to {' or '.join(check.changed)}"
    return f"no new match of the ast-grep rule {suggested.name}"


def _named_apart(candidates: Sequence[SuggestedCheck], config: Config) -> list[SuggestedCheck]:
    """Return those that the config does not have, under names that it does not use."""
    known = {check.key for check in config.checks.values()}
    named: dict[str, SuggestedCheck] = {}
    for suggested in candidates:
        if suggested.check.key not in known:
            name = free_name(suggested.name, [*config.checks, *named])
            named[name] = SuggestedCheck(name=name, check=suggested.check, why=suggested.why)
    return list(named.values())


def _try_on(
    fixes: RealFixes, candidates: Sequence[SuggestedCheck], now_doing: Callable[[str], None]
) -> dict[str, list[CheckResult]]:
    results: dict[str, list[CheckResult]] = {suggested.name: [] for suggested in candidates}
    undecided: dict[str, Check] = {suggested.name: suggested.check for suggested in candidates}
    for task in fixes.tasks[:MOST_TRIED]:
        if not undecided:
            break
        checks = {name: ActiveCheck(check=check, is_on_trial=True) for name, check in undecided.items()}
        now_doing(f"Setting up the commit {task.id}")
        with fixes.checker(task, checks) as (checker, _):
            for name in checks:
                now_doing(f"Trying {name} on the commit {task.id}")
                result = checker.calibrate(name)
                if result.detail.endswith(NOT_THERE_YET) and task is not fixes.tasks[0]:
                    # Fixes from before the project had a check say nothing against it.
                    del undecided[name]
                    continue
                if result.state != "idle":
                    results[name].append(result)
                passes = sum(result.state == "passed" for result in results[name])
                if VOTES in (passes, len(results[name]) - passes):
                    del undecided[name]
    return results


def _why_dropped(results: Sequence[CheckResult]) -> str:
    if not results:
        return "no recent real fix has anything for it to look at"
    others = [result for result in results if result.state != "passed"]
    if 2 * len(others) <= len(results):
        return ""
    why = others[0].detail.replace("the real fix fails it too", "real fixes fail it")
    return re.sub(r"^`.*?` (?=fails|ended|lacks|did|printed|cannot|failed)", "it ", why)
