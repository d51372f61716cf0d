"""Any command line as an agent."""

import hashlib
import os
import re
import shlex
import shutil
from pathlib import Path
from typing import Literal

from pytest_autogpt.agents.base import Agent, Capabilities, Command, Job
from pytest_autogpt.core.config import Config
from pytest_autogpt.core.errors import AutogptError
from pytest_autogpt.core.keys import digest

_PLACEHOLDER = re.compile(r"\{(prompt|prompt_file|model|effort)\}")
_LAUNCHER = re.compile(r"(python|pypy)[\d.]*|(ba|z|da)?sh|node|deno|bun|npx|tsx|ruby|perl|uv|env|poetry")
_SHEBANG = re.compile(rb"\A#!.*")
_SCRIPT_SUFFIXES = {".py", ".sh", ".bash", ".js", ".mjs", ".cjs", ".ts", ".rb", ".pl"}


class CommandAgent(Agent):
    """A command with ``{prompt}`` or ``{prompt_file}`` in an argument, split as a shell would."""

    declared_capabilities = Capabilities(obeys_trial_budget=False, runs_tests=False)

    def __init__(self, command: str, *, name: str | None = None) -> None:
        try:
            self._words = shlex.split(command)
        except ValueError as error:
            raise AutogptError(f"The agent command cannot be split ({error}): {command}") from None
        if not any("{prompt}" in word or "{prompt_file}" in word for word in self._words[1:]):
            raise AutogptError(f"The agent command needs {{prompt}} or {{prompt_file}} in an argument: {command}")
        # It will run in the snapshot, so its scripts are looked up now, from where the user is.
        self.scripts: dict[str, Path] = {}
        named_after = Path(self._words[0])
        if script := _own_script(self._words):
            self.scripts[script] = Path(script).expanduser().absolute()
            named_after = self.scripts[script]
        program = shutil.which(os.path.expanduser(self._words[0]))
        self._program = Path(program).absolute() if program else None
        self.name = name or named_after.stem

    def check(self) -> None:
        if self._program:
            return
        remedy = "Install it, or give its path"
        if self._words[0] in self.scripts:
            remedy = "Make it executable with chmod +x"
        raise AutogptError(f"The agent's program `{self._words[0]}` was not found or cannot be run. {remedy}.")

    def command(self, job: Job) -> Command:
        self.check()
        assert self._program
        values = {"prompt": job.prompt, "prompt_file": str(job.prompt_file), "model": job.model, "effort": job.effort}
        argv = [str(self._program)]
        for word in self._words[1:]:
            if word in self.scripts:
                argv.append(str(self.scripts[word]))
            else:
                # In one pass, so that a placeholder inside the prompt stays text.
                argv.append(_PLACEHOLDER.sub(lambda placeholder: values[placeholder[1]], word))
        return Command(argv=[*argv, *job.args], readable=[self._program, *self.scripts.values()])

    def fingerprint(self) -> str:
        """Return a digest of the command, in which a script counts by its content.

        Editing the script therefore starts a new revision, and moving it does not.
        """
        scripts = dict(self.scripts)
        if self._program and not _LAUNCHER.fullmatch(self._program.name) and _is_script(self._program):
            scripts.setdefault(self._words[0], self._program)
        digests = {word: _digest_of_script(path) for word, path in scripts.items()}
        words = [digests.get(word, word) for word in self._words]
        # Each clone has its own path to the Python that runs the script.
        if self.scripts and (launcher := _LAUNCHER.fullmatch(os.path.basename(words[0]))):
            words[0] = launcher[0].rstrip("0123456789.")
        return digest(words)

    def receives(self, setting: Literal["model", "effort"]) -> bool:
        return any(f"{{{setting}}}" in word for word in self._words)

    def review_config(self, config: Config) -> list[str]:
        return [
            f"The {setting} only names this variant: the agent command has no {{{setting}}} to receive it."
            for setting in ("model", "effort")
            if getattr(config.bench, setting) and not self.receives(setting)
        ]


def _own_script(words: list[str]) -> str | None:
    """Return the word that names the agent's script, if any: the program itself, or the script that it runs.

    Any other file in the command is taken to be in the snapshot.
    """
    candidates = []
    if _LAUNCHER.fullmatch(os.path.basename(words[0])):
        for word in words[1:]:
            if word in ("-m", "-c") or "{" in word:
                break
            candidates.append(word)
    elif "/" in words[0]:
        candidates.append(words[0])
    scripts = [word for word in candidates if _is_script(Path(os.path.expanduser(word)))]
    return scripts[0] if scripts else None


def _digest_of_script(path: Path) -> str:
    # An installer writes this machine's path into the #! line.
    code = _SHEBANG.sub(b"", path.read_bytes())
    return hashlib.sha256(code).hexdigest()


def _is_script(path: Path) -> bool:
    if not os.path.isfile(path):
        return False
    with path.open("rb") as file:
        return file.read(2) == b"#!" or path.suffix in _SCRIPT_SUFFIXES
