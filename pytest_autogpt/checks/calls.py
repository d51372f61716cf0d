"""The programs that a check's command runs, by way of targets, scripts and pre-commit's hooks."""

import re

from pytest_autogpt.checks import pre_commit
from pytest_autogpt.checks.targets import Targets
from pytest_autogpt.checks.tools import PACKAGES
from pytest_autogpt.core.shell import Call
from pytest_autogpt.core.trees import Files, text_of

_FIRST_WORD_OF_A_STRING = re.compile(r"""["']([\w-]+)["' ]""")


def calls_of(command: str, tree: Files) -> list[Call]:
    """Return all that a command runs, but for the hooks that have environments of their own."""
    targets = Targets(tree)
    calls = targets.calls_behind(command)
    if any(pre_commit.hook_named_by(call) is not None for call in calls):
        for hook in pre_commit.hooks_run_by(calls, pre_commit.hooks_of(tree)):
            if not hook.index and not hook.unavailable:
                calls += targets.calls_behind(hook.command)
    for call in list(calls):
        path = targets.script_of(call)
        if path and not targets.is_shell_script(call, path):
            calls += _tools_named_in(text_of(tree, path))
    return calls


def _tools_named_in(script: str) -> list[Call]:
    """A script in another language is not parsed, but it must spell the name of a tool that it starts."""
    words = _FIRST_WORD_OF_A_STRING.findall(script)
    return [Call((word,), word) for word in words if word in PACKAGES]
