"""Finding the lint commands that a project runs: those of pre-commit, CI, make, just, package.json and tox."""

import posixpath
import re
import shlex
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from pytest_autogpt.checks import pre_commit
from pytest_autogpt.checks.discovery import fitness
from pytest_autogpt.checks.discovery.suggestions import SuggestedCheck, Suggestions
from pytest_autogpt.checks.targets import FILES, Target, Targets
from pytest_autogpt.checks.tools import TEST_RUNNERS
from pytest_autogpt.checks.tox import tox_environments
from pytest_autogpt.checks.workflows import steps_of
from pytest_autogpt.core.checks import Check, free_name
from pytest_autogpt.core.shell import Call, calls_in, joined_by_and, statements_in
from pytest_autogpt.core.trees import Files

_SETS_THE_SCENE = re.compile(r"(cd|export)\s|\w+=(\S*|\$\(.*\)|\".*\"|'.*')$")
_OWN_ENVIRONMENT = re.compile(r"(?<![\w/.-])(\./)?\.?v?env/bin/")
_ONLY_CI_KNOWS = re.compile(r"\$\{?(GITHUB|CI|RUNNER)_|\$\((shell|wildcard) ")
_ONLY_TOX_KNOWS = re.compile(r"\{[\w:\[\]-]+\}")
_DEPENDS_ON_THE_SHELL = re.compile(r"[|;\n]|\[\[|<\(|\{[^}]*,|&>")
_CANNOT_FAIL = "it cannot fail"
_HAS_A_SECRET = "its step is given a secret"
_IN_A_DEPLOYMENT = "it is part of a deployment"
_OF_THE_CALLER = (_CANNOT_FAIL, _HAS_A_SECRET)
"""The reasons that hold for the parts of a target too."""
_RUN_BY_GIT = {"commit", "pre-commit"}


@dataclass(frozen=True, kw_only=True)
class _Source:
    """Where some shell text comes from."""

    file: str
    title: str
    """The name of its job and step, or of its target."""
    scene: tuple[str, ...] = ()
    """The statements that choose its folder and set its variables."""
    has_secret: bool = False
    shell: str = ""
    """What runs it, if that is not a plain `sh`."""
    through: tuple[Target, ...] = ()


def find_commands(tree: Files) -> Suggestions:
    finder = _Finder(tree)
    finder.read_hooks()
    for step in steps_of(tree):
        if not step.may_fail:
            scene = (*_into(step.folder), *_exports(step.variables))
            source = _Source(
                file=step.file, title=step.title, scene=scene, has_secret=step.has_secret, shell=step.shell
            )
            finder.read(step.script, source)
    targets = Targets(tree)
    for runner in FILES:
        for target in targets.of(runner).values():
            if re.fullmatch(r"\w[\w:.-]*", target.name) and fitness.names_lint(target.name):
                finder.read(target.command, _Source(file=target.file, title=target.name))
    for environment in tox_environments(tree):
        known = {name: value for name, value in environment.variables.items() if not _ONLY_TOX_KNOWS.search(value)}
        scene = (*_into(environment.folder), *_exports(known))
        source = _Source(file=f"tox's {environment.name}", title=environment.name, scene=scene)
        for command in environment.commands:
            if not _ONLY_TOX_KNOWS.search(command):
                finder.read(command, source)
    return finder.suggestions()


def _into(folder: str) -> tuple[str, ...]:
    if posixpath.normpath(folder) == ".":
        return ()
    return (f"cd {shlex.quote(folder)}",)


def _exports(variables: dict[str, str]) -> list[str]:
    return [f"export {name}={shlex.quote(value)}" for name, value in variables.items() if name.isidentifier()]


class _Finder:
    def __init__(self, tree: Files) -> None:
        self._tree = tree
        self._targets = Targets(tree)
        self._checks: dict[str, SuggestedCheck] = {}
        self._left_out: dict[str, str] = {}
        self._fixers: dict[str, set[str]] = {}
        """The programs of each command that was left out because it changes files or cannot fail."""
        self._work: set[tuple[str, ...]] = set()
        """The calls of the checks so far, each with its folders."""
        self._programs: set[str] = set()

    def suggestions(self) -> Suggestions:
        """Such a command is not worth a mention if a check runs the same tool."""
        needless = [command for command, programs in self._fixers.items() if programs <= self._programs]
        left_out = {name: why for name, why in self._left_out.items() if name not in needless}
        return Suggestions(checks=list(self._checks.values()), left_out=left_out)

    def read_hooks(self) -> None:
        run_by_ci = [call for step in steps_of(self._tree) for call in calls_in(step.script)]
        by_hand = [call for call in run_by_ci if "manual" in " ".join(call.arguments)]
        hooks = pre_commit.hooks_of(self._tree)
        taken = set()
        for hook in hooks:
            stage = _stage_of(hook, is_run_by_ci=hook in pre_commit.hooks_run_by(by_hand, hooks))
            calls = self._targets.calls_behind(hook.command)
            if stage is None or hook.id in taken or any(call.program in TEST_RUNNERS for call in calls):
                continue
            if why := hook.unavailable or fitness.why_unsafe(calls):
                self._left_out[f"the hook {hook.id}"] = why
                continue
            taken.add(hook.id)
            self._note_work(self._work_in(hook.command), ())
            command = f"pre-commit run {shlex.quote(hook.id)} {stage}--all-files"
            self._add(hook.id, command, pre_commit.FILE)

    def read(self, script: str, source: _Source) -> None:
        for statement in statements_in(_OWN_ENVIRONMENT.sub("", script)):
            scene = source.scene
            for command in joined_by_and(statement):
                if not _SETS_THE_SCENE.match(command):
                    self._consider(re.sub(r"\s*\\\n\s*", " ", command), replace(source, scene=scene))
                else:
                    scene = (*scene, command)
            # Each line of a recipe has a shell of its own.
            if not source.through:
                source = replace(source, scene=scene)

    def _consider(self, command: str, source: _Source) -> None:
        whole = " && ".join([*source.scene, command])
        if source.shell and _DEPENDS_ON_THE_SHELL.search(whole):
            whole = f"{source.shell} -c {shlex.quote(whole)}"
        calls = self._targets.calls_behind(whole)
        work = self._work_in(whole)
        targets = self._targets.named_in(whole)
        own_title = " ".join(target.name for target in targets)
        title = own_title or source.title
        is_mixed = any(map(fitness.does_other_work, calls))
        runs_hooks = any(pre_commit.hook_named_by(call) is not None for call in calls)
        is_lint = (
            fitness.names_lint(title)
            or any(map(fitness.names_lint, _names_in(whole)))
            or any(map(fitness.is_linter, work))
        )
        why = fitness.why_unfit(calls, self._targets, source.title if source.through else "")
        if not why and not all(map(fitness.is_linter, work)) and fitness.names_a_deployment(source.title):
            why = _IN_A_DEPLOYMENT
        if not why and not fitness.can_fail(command, has_pipefail="pipefail" in source.shell):
            why = _CANNOT_FAIL
        if is_lint and any(form[0] in ("nox", "hatch") for call in calls for form in call.forms) and not targets:
            self._left_out[f"`{whole}`"] = "it builds an environment of its own. Write a check of what it runs"
        if source.has_secret:
            why = _HAS_A_SECRET
        elif _ONLY_CI_KNOWS.search(whole):
            why = why or "it needs a value that only its runner has"

        is_a_list = bool(targets) and all(map(self._only_starts_others, targets))
        is_partly_taken = any(self._key_of(call, whole) in self._work for call in work)
        if targets and why not in _OF_THE_CALLER and (why or is_mixed or runs_hooks or is_a_list or is_partly_taken):
            for target in targets:
                self._open(target, source)
        elif not is_lint or not work or is_mixed or runs_hooks:
            return
        elif why:
            self._left_out[f"`{whole}`"] = why
            if why in (fitness.CHANGES_FILES, _CANNOT_FAIL):
                self._fixers[f"`{whole}`"] = {call.program for call in work}
        elif not all(self._key_of(call, whole) in self._work for call in work):
            self._note_work(work, self._targets.folders_of(whole))
            self._add(own_title or _name_of(work[0]), whole, source.file)

    def _open(self, target: Target, source: _Source) -> None:
        """Take the parts of a target that cannot be taken whole."""
        if target in source.through:
            return
        folder = posixpath.dirname(target.file)
        inside = _Source(file=source.file, title=target.name, scene=_into(folder), through=(*source.through, target))
        known = self._targets.of(target.runner, folder)
        for name in target.needs:
            if name in known:
                self._consider(known[name].command, inside)
        self.read(target.recipe, inside)

    def _only_starts_others(self, target: Target) -> bool:
        """Return whether a target is a list of others, each of which makes a better check by itself."""
        folder = posixpath.dirname(target.file)
        calls = calls_in(target.recipe)
        has_several = len(calls) + len(target.needs) > 1
        if target.runner == "npm" and has_several:
            return True
        return has_several and all(self._targets.run_by(call, folder) for call in calls)

    def _work_in(self, command: str) -> list[Call]:
        return [call for call in self._targets.calls_behind(command) if fitness.does_work(call, self._targets)]

    def _key_of(self, call: Call, command: str) -> tuple[str, ...]:
        return (*self._targets.folders_of(command), call.program, *call.arguments)

    def _note_work(self, work: Sequence[Call], folders: Sequence[str]) -> None:
        for call in work:
            self._work.add((*folders, call.program, *call.arguments))
            self._programs.add(call.program)

    def _add(self, name: str, command: str, file: str) -> None:
        name = free_name(name, self._checks)
        self._checks[name] = SuggestedCheck(name=name, check=Check(run=command), why=f"{file} runs it")


def _stage_of(hook: pre_commit.Hook, *, is_run_by_ci: bool) -> str | None:
    """Return the option that makes pre-commit run a hook, or None if nothing runs it on code."""
    if not hook.stages or not _RUN_BY_GIT.isdisjoint(hook.stages):
        return ""
    if not {"push", "pre-push"}.isdisjoint(hook.stages):
        return "--hook-stage pre-push "
    if "manual" in hook.stages and is_run_by_ci:
        return "--hook-stage manual "
    return None


def _names_in(command: str) -> list[str]:
    """Return what a command asks nox or hatch for."""
    calls = [call for call in calls_in(command) if call.words[0] in ("nox", "hatch")]
    return [word for call in calls for word in call.words[1:]]


def _name_of(call: Call) -> str:
    name = call.program
    if "." in name:
        return name.rpartition(".")[0]
    if name in ("ruff", "go", "cargo", "biome", "git") and call.arguments and call.arguments[0] != "check":
        return f"{name}-{call.arguments[0]}"
    return name


def named_commands(tree: Files) -> Iterator[str]:
    """Yield each of the project's targets, and the commands of those that lint."""
    targets = Targets(tree)
    for runner in FILES:
        for target in targets.of(runner).values():
            yield target.command
            if fitness.names_lint(target.name):
                yield from statements_in(target.recipe)
