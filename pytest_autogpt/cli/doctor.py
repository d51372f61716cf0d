"""``autogpt doctor``."""

import re
import sys
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import cache, partial
from pathlib import Path

import click

from pytest_autogpt.agents.checks import check_set_up
from pytest_autogpt.agents.claude import shell
from pytest_autogpt.agents.files.reading import Checkout
from pytest_autogpt.agents.registry import PRESETS
from pytest_autogpt.cli.common import Opened, opened, repo_option, say
from pytest_autogpt.cli.engine import run_plugin_quietly
from pytest_autogpt.cli.terminal import Terminal
from pytest_autogpt.core.checks import CheckResult
from pytest_autogpt.core.config import Variant, config_path
from pytest_autogpt.core.errors import AutogptError
from pytest_autogpt.core.git import Git
from pytest_autogpt.core.options import DEFAULT_LIMIT
from pytest_autogpt.core.settings import EnvironmentSettings
from pytest_autogpt.core.text import count
from pytest_autogpt.plugin.batch import CalibrationBatch, PluginEngine
from pytest_autogpt.reports.agent_files import describe_seen
from pytest_autogpt.reports.checks import describe_calibration
from pytest_autogpt.run.variants import Request, requests_named, resolve
from pytest_autogpt.runners.registry import runner_for
from pytest_autogpt.runtime.registry import executor_for
from pytest_autogpt.store.aliases import task_edits
from pytest_autogpt.tasks.funnel import more_sources
from pytest_autogpt.tasks.registry import list_sources

OLDEST_GIT = (2, 32)
TASKS_TRIED = 3
TASKS_CALIBRATED = 5


@click.command()
@click.option("--agent", help="The agent to check. Default: the config's.")
@repo_option
def doctor(repo: Path, agent: str | None) -> None:
    """Check git, the config, the history, the environment, the agent and your checks, at no cost.

    It lists the files that each variant's agent will see. No model is called, so a key that is present but wrong
    is not noticed.
    """
    if not _check("git", _git):
        sys.exit(1)
    try:
        with opened(repo) as here:
            checks: dict[str, Callable[[], str]] = {
                "config": lambda: _config(here),
                "history": lambda: _history(here),
                "environment": lambda: _environment(here),
                "agent": lambda: _agent(here, agent or here.config.bench.agent),
            }
            passed = {name: _check(name, check) for name, check in checks.items()}
            seen = _variants(here, agent or here.config.bench.agent) if passed["history"] else ()
            healthy = [*passed.values(), *seen, *(_calibrate(here) if passed["environment"] else ())]
    except AutogptError as error:
        healthy = [_report("config", str(error), ok=False)]
    sys.exit(0 if all(healthy) else 1)


def _check(name: str, check: Callable[[], str]) -> bool:
    try:
        return _report(name, check(), ok=True)
    except AutogptError as error:
        return _report(name, str(error), ok=False)


def _report(name: str, text: str, *, ok: bool) -> bool:
    say([f"{'ok' if ok else 'FAILED':<8}{name:<12} " + text.replace("\n", "\n" + " " * 21)])
    return ok


def _git() -> str:
    version = Git(Path("/")).text("version")
    if tuple(map(int, re.findall(r"\d+", version)[:2])) < OLDEST_GIT:
        raise AutogptError(f"{version} is too old. Install git 2.32 or newer.")
    return version


def _config(here: Opened) -> str:
    here.store.check()
    bench = here.config.bench
    executor_for(EnvironmentSettings.of(here.config)).check()
    by_exit_code = runner_for(bench.test_cmd).graded_by == "exit_code"
    graded = "by exit code only; write JUnit XML to {junit} for better" if by_exit_code else "per test"
    return f"{config_path(here.git.path)}\n`{bench.test_cmd}` is graded {graded}"


def _history(here: Opened) -> str:
    tasks, mining = here.tasks()
    lines = [
        f"{count(funnel.tasks, 'task')} "
        + (f"in {count(funnel.commits, 'commit')}" if name == "history" else f"from the source {name}")
        for name, funnel in mining.funnels.items()
    ]
    if any(funnel.shallow for funnel in mining.funnels.values()):
        lines.append("This is a shallow clone. `git fetch --unshallow` gives more.")
    few = more_sources(here.config.bench.sources) if len(tasks) < DEFAULT_LIMIT else ""
    return "\n".join(filter(None, [*lines, *task_edits(here.git, here.store).warnings, few]))


def _environment(here: Opened) -> str:
    """Verify the newest tasks, as a run would."""
    tasks = here.store.tasks()[:TASKS_TRIED]
    if not tasks:
        raise AutogptError("There is no task to try it on.")
    run_plugin_quietly(here.git.path, {"agent": "noop", "verify_only": True, "limit": TASKS_TRIED})
    stored = here.store.verifications(here.config.bench).newest()
    tried = [stored[task.id] for task in tasks if task.id in stored]
    ran = [found for found in tried if found.reason != "environment"]
    if tried and not ran:
        raise AutogptError("\n".join([f"The tests do not run: {tried[0].evidence}", tried[0].advice, *tried[0].notes]))
    return f"the tests run for {len(ran)} of the newest {count(len(tried), 'task')}"


def _agent(here: Opened, name: str) -> str:
    # This goes through the plugin, which knows the agents that hooks add.
    run_plugin_quietly(here.git.path, {"agent": name}, "--setup-plan", "--autogpt-limit=1")
    confinement = (preset.declared_capabilities.confinement for preset in PRESETS if preset.name == name)
    better = [shell.RECOMMENDATION] if name == "claude" and shell.is_usable() else []
    return "\n".join([f"{name} can be started", *filter(None, confinement), *better])


def _variants(here: Opened, agent: str) -> Iterator[bool]:
    """List what each variant's agent will see, and yield whether the variant can be run."""
    engine, newest = PluginEngine(here.git.path, {"agent": agent, "limit": 1}, None), here.store.tasks()[0]
    find_agent = cache(lambda name: engine.set_up(name).agent)

    def describe(request: Request) -> str:
        [found] = resolve(
            [replace(request, name=None)], Variant(agent=agent), here.config, here.git, lambda name, _: find_agent(name)
        )
        is_old = found.files.mode == "history"
        project = list_sources(here.git, newest).files_before(here.git) if is_old else Checkout(here.git)
        if request.variant.agent:
            found.agent.check()
        lines = (
            *describe_seen(found.agent, found.files, project),
            *check_set_up(found.agent, found.config, found.files, here.git.path),
        )
        return "\n".join([f"{found.labels['agent']} will see{', on the newest task' * is_old}:", *dict.fromkeys(lines)])

    for request in requests_named(
        list(dict.fromkeys(["current", "history", "none", *here.config.variants])), here.config, here.git.path
    ):
        yield _check(str(request.name), partial(describe, request))


def _calibrate(here: Opened) -> Iterator[bool]:
    """Apply each check to the newest real fixes, and yield whether it works."""
    with Terminal() as terminal:
        batch = CalibrationBatch(lambda done: terminal.progress(f"Trying the checks on real fixes: {done} done"))
        PluginEngine(here.git.path, {"agent": "noop", "limit": TASKS_CALIBRATED}, None).run_for_free(batch)
    by_name: dict[str, list[CheckResult]] = {}
    for (name, _), result in batch.coordinator.calibrations.results.items():
        by_name.setdefault(name, []).append(result)
    if not by_name:
        why = (
            "none of the newest tasks is valid"
            if here.config.checks
            else "`autogpt init` suggests any that the project has"
        )
        yield _report("checks", f"none was tried; {why}", ok=True)
    for name, results in by_name.items():
        if results[0].kind == "ask":
            yield _report(name, "is model-judged, which costs money, so it was not tried", ok=True)
        elif results[0].kind.endswith("_command"):
            yield _report(name, "looks at the agent's commands, so it counts only for agents with a shell", ok=True)
        else:
            is_broken = any(each.state == "broken" for each in results) and not any(each.counts for each in results)
            yield _report(name, describe_calibration(results), ok=not is_broken)
