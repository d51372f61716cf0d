"""What a proposal must be before any of it is run."""

import posixpath
import re
from collections.abc import Iterable
from dataclasses import dataclass, replace

from pytest_autogpt.agents.files import markdown
from pytest_autogpt.agents.files.parts import Part
from pytest_autogpt.checks.calls import calls_of
from pytest_autogpt.checks.discovery import fitness
from pytest_autogpt.checks.discovery.commands import find_commands, named_commands
from pytest_autogpt.checks.globs import why_blind
from pytest_autogpt.checks.patterns import command_findings
from pytest_autogpt.checks.rules.proposals import Proposal
from pytest_autogpt.checks.targets import Targets
from pytest_autogpt.core.checks import CONFIG_KINDS, Check, has_rule
from pytest_autogpt.core.config import Config
from pytest_autogpt.core.config_file import read_check
from pytest_autogpt.core.errors import AutogptError
from pytest_autogpt.core.shell import calls_in, statements_in
from pytest_autogpt.core.text import one_line
from pytest_autogpt.core.trees import Files

_KEYS = (*CONFIG_KINDS, "paths", "when")
_ABOUT_IT = ("rule", "says", "example", "allowed", "covered_by")


class DroppedError(Exception):
    """Why a proposal gives no check."""


@dataclass(frozen=True)
class Example:
    path: str
    text: str
    """Lines that are added to the file, or a command."""


@dataclass(frozen=True, kw_only=True)
class Candidate:
    check: Check
    existing: str = ""
    """The name of the config's check, if it is one of those."""
    breach: Example
    allowed: Example | None


class Vetting:
    def __init__(self, config: Config, parts: Iterable[Part], project: Files) -> None:
        self._config = config
        self._parts = {part.name: part for part in parts}
        self._project = project
        self.commands = [check.run for check in config.checks.values() if check.run]
        self.commands += [suggested.check.run for suggested in find_commands(project).checks]
        """The project's lint commands."""
        self._spelt_out = [*self.commands, *named_commands(project)]
        for part in self._parts.values():
            for code in markdown.code_in(part.text.encode(errors="replace")):
                self._spelt_out += statements_in(code)

    def candidate(self, proposal: Proposal) -> Candidate:
        """Raise DroppedError unless the proposal is a valid check of a real rule, and safe to try."""
        try:
            table = proposal.table()
        except (ValueError, RecursionError) as error:
            raise DroppedError(f"it is not valid TOML: {error}") from None
        if proposal.part not in self._parts:
            raise DroppedError("`rule` names no part of the agent files")
        if not has_rule(self._parts[proposal.part].text, proposal.says):
            raise DroppedError("`says` is not in that part, word for word")
        if unknown := table.keys() - {*_KEYS, *_ABOUT_IT}:
            raise DroppedError(f"a proposal cannot have `{min(unknown)}`")

        existing = str(table.get("covered_by", ""))
        if existing and existing not in self._config.checks:
            raise DroppedError(f"the config has no check {existing}")
        if existing:
            check = self._config.checks[existing]
        else:
            check = self._check_of({key: table[key] for key in _KEYS if key in table})
            same = [name for name, own in self._config.checks.items() if own.key == check.key]
            existing = next(iter(same), "")
        breach = _example_of(table.get("example"), "example", check)
        allowed = _example_of(table["allowed"], "allowed", check) if "allowed" in table else None
        if check.require_command and not allowed:
            allowed = self._command_in(self._parts[proposal.part], check)
        check = replace(check, rule=proposal.part, says=proposal.says)
        return Candidate(check=check, existing=existing, breach=breach, allowed=allowed)

    def _check_of(self, table: dict[str, object]) -> Check:
        try:
            check = read_check("proposed", table, self._config.bench, "")
        except AutogptError as error:
            raise DroppedError(str(error).removeprefix(": ")) from None
        if why := why_blind(check, self._project):
            raise DroppedError(why)
        if check.run:
            self._vet_command(check.run)
        return check

    def _vet_command(self, command: str) -> None:
        if _as_typed(command) not in map(_as_typed, self._spelt_out) and not self._is_named_in_prose(command):
            raise DroppedError(f"neither the agent files nor the project name the command `{one_line(command, 80)}`")
        if why := self._why_unfit(command):
            raise DroppedError(f"its command is no check: {why}")

    def _is_named_in_prose(self, command: str) -> bool:
        """One plain command may also stand in a sentence, as in "Run make lint before you finish"."""
        if not re.fullmatch(r"[\w ./=:-]+", command) or len(calls_in(command)) != 1:
            return False
        pattern = rf"\b[Rr]un {re.escape(command.strip())}(?=[.,;](\s|$)|\s*$| (before|after|and|first|on|to|when)\b)"
        return any(re.search(pattern, part.text, re.MULTILINE) for part in self._parts.values())

    def _why_unfit(self, command: str) -> str:
        targets = Targets(self._project)
        calls = targets.calls_behind(command)
        if why := fitness.why_unfit(calls, targets) or fitness.why_unsafe(calls_of(command, self._project)):
            return why
        if any(map(fitness.does_other_work, calls)):
            return "it tests, installs or builds"
        if not any(fitness.does_work(call, targets) for call in calls):
            return "it judges no code"
        return ""

    def _command_in(self, part: Part, check: Check) -> Example:
        for code in markdown.code_in(part.text.encode(errors="replace")):
            if not command_findings(check, [code]):
                return Example("", code)
        raise DroppedError("it needs `allowed`: a command that keeps the rule")


def _as_typed(command: str) -> str:
    return re.sub(r" +", " ", command.strip())


def _example_of(given: object, key: str, check: Check) -> Example:
    if isinstance(given, str):
        given = {"text": given}
    if not isinstance(given, dict):
        raise DroppedError(f"it has no `{key}` to be tried on")
    text = str(given.get("text", given.get("command", "")))
    if check.is_of_commands:
        return Example("", text)
    path = posixpath.normpath(str(given.get("path", "")))
    if not path.isprintable() or not {"", ".", "..", ".git"}.isdisjoint(path.lower().split("/")):
        raise DroppedError(f"the path of its `{key}` is no file of the project")
    if check.own_tests:
        # Its text would be run as a test.
        return Example(path, "")
    return Example(path, text)
