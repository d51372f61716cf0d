"""The arguments with which the ``autogpt`` command starts pytest."""

from pathlib import Path

from pytest_autogpt.core.config import config_path
from pytest_autogpt.core.options import PREFIX


def command_line(root: Path, options: dict[str, object]) -> list[str]:
    """Return pytest's arguments for a run in `root` that reads no ini file."""
    args = [
        f"--config-file={config_path(root)}",
        f"--rootdir={root}",
        f"{PREFIX}repo={root}",
        "--no-header",
        "-rN",
    ]
    for name, given in options.items():
        for value in given if isinstance(given, tuple) else [given]:
            if value is not None and value is not False:
                args.append(PREFIX + name.replace("_", "-") + ("" if value is True else f"={value}"))
    return args
