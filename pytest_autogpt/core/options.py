"""The plugin's options. ``autogpt bench run`` offers the same ones, without the prefix.

This loads in every pytest run, so it imports nothing that pytest has not.
"""

import argparse
from collections.abc import Callable
from typing import Any

PREFIX = "--autogpt-"
DEFAULT_LIMIT = 50


def _number(kind: type[int] | type[float], least: float, most: float, wanted: str) -> Callable[[str], float]:
    def parse(text: str) -> float:
        try:
            if least <= kind(text) <= most:
                return kind(text)
        except ValueError:
            pass
        raise argparse.ArgumentTypeError(f"{text!r} is not {wanted}")

    return parse


_DOLLARS = _number(float, 0, 1e9, "a number of dollars, 0 or more")

OPTIONS: dict[str, dict[str, Any]] = {
    "agent": {
        "metavar": "AGENT",
        "help": "The agent to measure: claude, claude-shell, codex, gemini, copilot, opencode, builtin, "
        "builtin-team, oracle (applies the real fix), noop, a name from a hook, "
        "or a command with {prompt} or {prompt_file}.",
    },
    "model": {"metavar": "NAME", "help": "The agent's model."},
    "effort": {"metavar": "LEVEL", "help": "The agent's reasoning effort, such as low or high."},
    "agent-arg": {"metavar": "ARG", "action": "append", "help": "A further argument for the agent. Repeatable."},
    "overlay": {"metavar": "DIR", "help": "A folder to copy into each snapshot, such as skills to try."},
    "variant": {
        "metavar": "NAME",
        "help": "This set-up's name in reports, or a variant of the config. Names with commas between them "
        "are run side by side. By default it is made from the agent, the model and the agent files.",
    },
    "agent-files": {
        "choices": ("history", "current", "none"),
        "help": "Which CLAUDE.md, AGENTS.md and skills a snapshot has before the overlay: those of its day "
        "(history, the default), the checkout's, or none.",
    },
    "without": {
        "metavar": "PART",
        "action": "append",
        "help": "An agent file, skill or FILE#Heading to leave out. Repeatable.",
    },
    "limit": {
        "metavar": "N",
        "type": _number(int, 0, 1e9, "a whole number, 0 or more"),
        "help": f"Run the newest N tasks. Default: {DEFAULT_LIMIT}; 0 for all.",
    },
    "repeat": {
        "metavar": "N",
        "type": _number(int, 1, 1e4, "a whole number, 1 or more"),
        "help": "Trials for each task. Default: 1.",
    },
    "timeout": {
        "metavar": "SECONDS",
        "type": _number(float, 1e-3, 1e9, "a number of seconds above 0"),
        "help": "The time limit of each agent run. Default: 1800.",
    },
    "budget": {"metavar": "DOLLARS", "type": _DOLLARS, "help": "The cap for this run. Default: 25; 0 for no cap."},
    "trial-budget": {"metavar": "DOLLARS", "type": _DOLLARS, "help": "The cap for each trial, if the agent has one."},
    "fresh": {"action": "store_true", "help": "Pay for new trials instead of replaying stored ones."},
    "keep": {"action": "store_true", "help": "Keep the agent's snapshots until `autogpt clean`."},
    "runtime": {
        "choices": ("sealed", "container", "host"),
        "help": "Where what an agent writes is run: sealed (the default), in a container, or on the host as you.",
    },
    "sandbox": {"action": "store_true", "help": "Let a command agent write only to the trial's folder."},
    "min-pass-rate": {
        "metavar": "RATE",
        "type": _number(float, 0, 1, "a rate from 0 to 1"),
        "help": "Let the exit status follow the pass rate (0 to 1) instead of single tasks.",
    },
}
