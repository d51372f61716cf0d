"""``autogpt doctor``."""

import contextlib
import re
import sys
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

import click

from pytest_autogpt.agents.checks import check_set_up
from pytest_autogpt.agents.claude import shell
from pytest_autogpt.agents.files.loading import add_ons_for
from pytest_autogpt.agents.files.reading import Checkout
from pytest_autogpt.agents.registry import PRESETS
from pytest_autogpt.cli.common import Opened, opened, repo_option, say
from pytest_autogpt.cli.newest_tasks import TASKS_TRIED, verify_newest
from pytest_autogpt.cli.terminal import Terminal
from pytest_autogpt.core.checks import CheckResult
from pytest_autogpt.core.config import Variant, config_path
from pytest_autogpt.core.errors import AutogptError
from pytest_autogpt.core.git import Git
from pytest_autogpt.core.options import DEFAULT_LIMIT
from pytest_autogpt.core.text import count
from pytest_autogpt.core.work import AddOnUse
from pytest_autogpt.plugin.launcher import launch_quietly, plan_only, with_hooks
from pytest_autogpt.reports.add_ons import describe_start
from pytest_autogpt.reports.agent_files import describe_seen
from pytest_autogpt.reports.checks import describe_calibration
from pytest_autogpt.reports.first_look import describe_stale_mentions
from pytest_autogpt.reports.progress import StartProgress
from pytest_autogpt.run.events import AddOnsTried, Event, Events, on_each_slot
from pytest_autogpt.run.hooks import Hooks
from pytest_autogpt.run.request import RunOptions
from pytest_autogpt.run.settling import repository_of
from pytest_autogpt.run.variants import VariantRequest, requests_named, resolve
from pytest_autogpt.runners.registry import runner_for
from pytest_autogpt.runtime.container.offers import offer_image
from pytest_autogpt.runtime.registry import open_runtime
from pytest_autogpt.store.aliases import task_edits
from pytest_autogpt.tasks.funnel import more_sources
from pytest_autogpt.tasks.registry import list_sources

OLDEST_GIT = (2, 32)
TASKS_CALIBRATED = 5


@click.command()
@click.option("--agent", help="The agent to check. Default: the config's.")
@repo_option
def doctor(repo: Path, agent: str | None) -> None:
    """Check git, the config, the runtime, the history, the environment, the agent and your checks, at no cost.

    It lists the files that each variant's agent will see, and starts its hooks and MCP servers once. No model is
    called, so a key that is present but wrong is not noticed.
    """
    if not _check("git", _git):
        sys.exit(1)
    try:
        with opened(repo) as here:
            findings = list(_examine(here, agent or here.config.bench.agent))
    except AutogptError as error:
        findings = [_report("config", str(error), ok=False)]
    sys.exit(0 if all(findings) else 1)


def _examine(here: Opened, agent: str) -> Iterator[bool]:
    """Report on each thing in turn, and yield whether it is in order."""
    yield _check("config", partial(_config, here))
    can_run = _check("runtime", partial(_runtime, here))
    yield can_run
    if not can_run:
        return
    has_tasks = _check("history", partial(_history, here))
    yield has_tasks
    can_test = _check("environment", partial(_environment, here))
    yield can_test
    yield _check("agent", partial(_agent, here, agent))
    if has_tasks:
        names = dict.fromkeys(["current", "history", "none", *here.config.variants])
        tried: set[AddOnUse] = set()
        for request in requests_named(list(names), here.config, here.git.path):
            is_usable = _check(str(request.name), partial(_variant, here, agent, request))
            yield is_usable
            if is_usable and can_test and request.name not in ("history", "none"):
                yield from _try_add_ons(here, agent, request, tried)
    yield _check("mentions", partial(_mentions, here))
    if can_test:
        yield from _calibrate(here)


def _check(name: str, check: Callable[[], str]) -> bool:
    try:
        return _report(name, check(), ok=True)
    except AutogptError as error:
        return _report(name, str(error), ok=False)


def _report(name: str, text: str, *, ok: bool) -> bool:
    state = "ok" if ok else "FAILED"
    say([f"{state:<8}{name:<12} " + text.replace("\n", "\n" + " " * 21)])
    return ok


def _git() -> str:
    version = Git(Path("/")).text("version")
    if tuple(map(int, re.findall(r"\d+", version)[:2])) < OLDEST_GIT:
        raise AutogptError(f"{version} is too old. Install git 2.32 or newer.")
    return version


def _config(here: Opened) -> str:
    here.store.check()
    test_cmd = here.config.bench.test_cmd
    graded = "per test"
    if runner_for(test_cmd).graded_by == "exit_code":
        graded = "by exit code only; write JUnit XML to {junit} for better"
    return f"{config_path(here.git.path)}\n`{test_cmd}` is graded {graded}"


def _runtime(here: Opened) -> str:
    config = RunOptions().applied_to(here.config)
    with contextlib.closing(open_runtime(repository_of(here.git), config)) as runtime:
        runtime.check()
        runtime.settle(Events([StartProgress()]).settling)
        return "\n".join(runtime.describe())


def _history(here: Opened) -> str:
    tasks, mining = here.tasks()
    lines = []
    for source, funnel in mining.funnels.items():
        origin = f"in {count(funnel.commits, 'commit')}" if source == "history" else f"from the source {source}"
        lines.append(f"{count(funnel.tasks, 'task')} {origin}")
    if any(funnel.shallow for funnel in mining.funnels.values()):
        lines.append("This is a shallow clone. `git fetch --unshallow` gives more.")
    lines += task_edits(here.git, here.store).warnings
    if len(tasks) < DEFAULT_LIMIT and (remedy := more_sources(here.config.bench.sources)):
        lines.append(remedy)
    return "\n".join(lines)


def _environment(here: Opened) -> str:
    """Verify the newest tasks, as a run would."""
    if not here.store.task_count():
        raise AutogptError("There is no task to try it on.")
    tried = verify_newest(here)
    offer = offer_image(here.git.path, here.config.bench, tried)
    ran = [verification for verification in tried if verification.reason != "environment"]
    if tried and not ran:
        first = tried[0]
        raise AutogptError("\n".join([f"The tests do not run: {first.evidence}", first.advice, *first.notes, *offer]))
    return "\n".join([f"the tests run for {len(ran)} of the newest {count(len(tried), 'task')}", *offer])


def _agent(here: Opened, name: str) -> str:
    plan_only(here.request(RunOptions(agent=name, limit=1)))
    lines = [f"{name} can be started"]
    for preset in PRESETS:
        if preset.name == name and preset.declared_capabilities.confinement:
            lines.append(preset.declared_capabilities.confinement)
    if name == "claude" and shell.ClaudeShell.has_working_shell():
        lines.append(shell.RECOMMENDATION)
    return "\n".join(lines)


def _variant(here: Opened, agent: str, request: VariantRequest) -> str:
    """List what a variant's agent will see."""

    def describe(hooks: Hooks) -> str:
        [variant] = resolve(
            [replace(request, name=None)], Variant(agent=agent), here.config, here.git, hooks.find_agent
        )
        if request.variant.agent:
            variant.agent.check()
        if variant.files.mode == "history":
            heading = f"{variant.labels['agent']} will see, on the newest task:"
            project = list_sources(here.git, here.store.tasks()[0]).files_before(here.git)
            lines = list(describe_seen(variant.agent, variant.files, project))
        else:
            heading = f"{variant.labels['agent']} will see:"
            lines = list(describe_seen(variant.agent, variant.files, Checkout(here.git)))
        lines += check_set_up(variant.agent, variant.config, variant.files, here.git.path)
        return "\n".join([heading, *dict.fromkeys(lines)])

    return with_hooks(here.request(RunOptions(agent=agent)), describe)


def _try_add_ons(here: Opened, agent: str, request: VariantRequest, tried: set[AddOnUse]) -> Iterator[bool]:
    """Start a variant's hooks and servers on the newest valid task. Report those that are not among the `tried`."""
    # A comparison gives each variant today's files.
    request = replace(request, default_files="current")

    def has_any(hooks: Hooks) -> bool:
        [variant] = resolve([request], Variant(agent=agent), here.config, here.git, hooks.find_agent)
        return any(not add_on.not_applied for add_on in add_ons_for(variant.agent, variant.files.given({})))

    asked = replace(here.request(RunOptions(agent=agent)), variants=[request], work="add-ons")
    verifications = here.store.verifications(here.config.bench).newest()
    valid = [
        task.id for task in here.store.tasks()[:TASKS_TRIED] if (known := verifications.get(task.id)) and known.valid
    ]
    if not valid or not with_hooks(asked, has_any):
        return
    events: list[Event] = []
    try:
        result = launch_quietly(replace(asked, tasks=valid[:1], listeners=[events.append]))
    except AutogptError as error:
        yield _report("add-ons", str(error), ok=False)
        return
    for ending in result.endings:
        if ending.problem:
            yield _report("add-ons", ending.problem, ok=False)
    for use in (use for event in events if isinstance(event, AddOnsTried) for use in event.add_ons):
        if use not in tried and not use.not_applied:
            tried.add(use)
            yield _report(use.kind, describe_start(use), ok=use.started)


def _mentions(here: Opened) -> str:
    lines = list(describe_stale_mentions(here.git))
    return "\n".join(lines) or "The project has every path and command that the agent files name."


def _calibrate(here: Opened) -> Iterator[bool]:
    """Apply each check to the newest real fixes, and yield whether it works."""
    with Terminal() as terminal:
        progress = on_each_slot(lambda done, _: terminal.progress(f"Trying the checks on real fixes: {done} done"))
        request = replace(here.request(RunOptions(limit=TASKS_CALIBRATED)), work="calibrate", listeners=[progress])
        calibrations = launch_quietly(request).calibrations
    if not calibrations and here.config.checks:
        yield _report("checks", "none was tried; none of the newest tasks is valid", ok=True)
    elif not calibrations:
        yield _report("checks", "none was tried; `autogpt init` suggests any that the project has", ok=True)
    for name, results in calibrations.items():
        yield _report_check(name, results)


def _report_check(name: str, results: Sequence[CheckResult]) -> bool:
    kind = results[0].kind
    if kind == "ask":
        return _report(name, "is model-judged, which costs money, so it was not tried", ok=True)
    if kind.endswith("_command"):
        return _report(name, "looks at the agent's commands, so it counts only for agents with a shell", ok=True)
    is_broken = any(result.state == "broken" for result in results) and not any(result.counts for result in results)
    return _report(name, describe_calibration(results), ok=not is_broken)
