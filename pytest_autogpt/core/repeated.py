"""Options that take one value, and that someone may repeat in the hope of several variants."""

from collections.abc import Iterable

from pytest_autogpt.core.errors import AutogptError
from pytest_autogpt.core.options import PREFIX

ONE_VALUE = ("agent", "model", "effort", "overlay", "agent-files", "variant")


def check_repeats(flag: str, values: Iterable[str]) -> str:
    """Refuse two models or two agents, of which only the last would run. For another option, return a warning.

    ``--autogpt-agent`` also switches the plugin on, so a wrapper may give it and let its caller override it.
    """
    if len(set(values)) < 2:
        return ""
    if flag in ("--agent", "--model", f"{PREFIX}model"):
        name = flag.rpartition("-")[2]
        raise AutogptError(
            f"Several {name}s were given, and this takes one. To run them side by side, use "
            f"`autogpt compare --{name} A --{name} B`, or {PREFIX}variant=A,B with variants from the config."
        )
    return f"{flag} was given more than once, and only the last counts. `autogpt compare` runs several variants."
