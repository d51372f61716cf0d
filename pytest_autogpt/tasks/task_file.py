"""``.autogpt/tasks.toml``, in which people and ``bench describe`` leave tasks out and reword them."""

import difflib
import re
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, fields, replace
from pathlib import Path
from typing import Any

import tomli
import tomlkit

from pytest_autogpt.core.config import FOLDER
from pytest_autogpt.core.config_file import read_config_text
from pytest_autogpt.core.errors import AutogptError
from pytest_autogpt.core.files import write_whole
from pytest_autogpt.core.keys import digest
from pytest_autogpt.core.records import Task
from pytest_autogpt.core.text import printable

_ID = re.compile(r"[0-9a-fA-F]{7,64}")
_OPENING = "# Under [tasks.ID], `exclude = true` leaves a task out and `prompt` rewords it. Commit this file.\n"


@dataclass(frozen=True, kw_only=True)
class Entry:
    exclude: bool = False
    prompt: str = ""
    origin: str = ""
    """Where a prompt that a command wrote is from."""
    change: str = ""
    """The task's `change`, by which another clone finds it under a new id."""


class TaskFile:
    def __init__(self, root: Path) -> None:
        self.path = root / FOLDER / "tasks.toml"
        self._text = read_config_text(self.path)
        self.entries = {name: self._entry(name, table) for name, table in self._tables().items()}
        """By the id that the file gives."""

    def followed(self, tasks: Sequence[Task], follow: Callable[[list[str]], Mapping[str, str]]) -> dict[str, list[str]]:
        """Return, for each entry, the ids of the tasks that it is about: its own, and that change from other sources.

        `follow` gives the `change` that each of some ids has today, where those are no longer a task's.
        """
        by_start, by_change = defaultdict(list), defaultdict(list)
        for task in tasks if self.entries else ():
            by_start[task.id[:7]].append(task)
            by_change[task.change].append(task)
        own = {
            name: [task for task in by_start[name[:7].lower()] if task.id.startswith(name[:10].lower())]
            for name in self.entries
        }
        lost = [name for name in own if not own[name]]
        changes = follow([name.lower() for name in lost]) if lost else {}
        found = {}
        for name, entry in self.entries.items():
            keys = [task.change for task in own[name]] or [changes.get(name.lower(), ""), entry.change]
            alike = next((by_change[key] for key in keys if key and by_change[key]), [])
            # Scripts can give two commits one key, and an id then names only its own.
            others = [task for task in alike if all(task.source != each.source for each in own[name])]
            found[name] = [task.id for task in (*own[name], *others)]
        return found

    def by_task(self, followed: Mapping[str, Sequence[str]]) -> dict[str, Entry]:
        """Return each task's entry. One under its own id outranks one that has followed it."""
        found = {task: self.entries[name] for name, tasks in followed.items() for task in tasks}
        for name, tasks in followed.items():
            for task in (task for task in tasks if task.startswith(name[:10].lower())):
                found[task] = replace(self.entries[name], prompt=self.entries[name].prompt or found[task].prompt)
        return found

    def where(self, name: str, key: str = "") -> str:
        """Return the file and line of an entry, or of one of its keys."""
        lines = list(enumerate(self._text.splitlines(), 1))
        named = re.compile(rf"""\s*(\[+\s*)?(tasks\s*\.\s*)?["']?{re.escape(name)}["']?\s*[\].=]""")
        start = next((number for number, line in lines if named.match(line)), 1)
        keyed = re.compile(rf"""(^|[.{{,])\s*["']?{re.escape(key)}["']?\s*[=\].]""")
        return f"{self.path}, line {next((n for n, line in lines[start - 1 :] if key and keyed.search(line)), start)}"

    def write_prompt(self, task: Task, prompt: str, origin: str) -> None:
        """Give a task a prompt, unless it has been given one meanwhile. The rest of the file stays as it is."""
        current = TaskFile(self.path.parents[1])
        name = next((name for name in current.entries if task.id.startswith(name[:10].lower())), task.id)
        if current.entries.get(name, Entry()).prompt:
            return
        keys = {"prompt": _as_block(prompt), "origin": origin, "change": task.change}
        text = current._text.replace("\r\n", "\n") or _OPENING
        if name in current.entries or re.search(r"^tasks\s*=", text, re.MULTILINE):
            document: Any = tomlkit.parse(text)
            document["tasks"].setdefault(name, tomlkit.inline_table()).update(keys)
            text = tomlkit.dumps(document)
        else:
            title = " ".join(printable(task.title).split())
            text = f"{text.rstrip()}\n\n[tasks.{name}]  # {title}\n{tomlkit.dumps(keys)}"
        text = text.replace("\n", "\r\n") if "\r\n" in current._text else text
        write_whole(self.path, text.encode(errors="replace"))

    def _tables(self) -> dict[str, Any]:
        try:
            data = tomli.loads(self._text)
        except tomli.TOMLDecodeError as error:
            cure = "Put a prompt between ''' and ''', where quotes, backslashes and line breaks are plain text"
            cure = "Give each task one table" if "twice" in str(error) else cure
            raise AutogptError(f"{self.path} is not valid TOML: {error}. Correct that line. {cure}.") from None
        for key, value in data.items():
            if key != "tasks" or not isinstance(value, dict):
                raise AutogptError(
                    f"{self.where(key)}: `{key}` cannot stand here. Put a line such as [tasks.8c1a04d5e2] above "
                    "each task's keys, with its id from `autogpt bench tasks`."
                )
        return dict(data.get("tasks", {}))

    def _entry(self, name: str, table: object) -> Entry:
        if not _ID.fullmatch(name) or not isinstance(table, dict):
            raise AutogptError(
                f"{self.where(name)}: `{name}` is not a task's table. Write a line such as [tasks.8c1a04d5e2], "
                "with an id from `autogpt bench tasks`."
            )
        types = {each.name: type(each.default) for each in fields(Entry)}
        for key, value in table.items():
            if key not in types:
                [nearest] = difflib.get_close_matches(key.lower(), types, n=1, cutoff=0)
                raise AutogptError(
                    f"{self.where(name, key)}: unknown key `{key}`. The nearest valid one is `{nearest}`."
                )
            if not isinstance(value, types[key]) or (key == "prompt" and not str(value).strip()):
                wanted = "true or false, without quotes" if key == "exclude" else "some text, in quotes"
                raise AutogptError(f"{self.where(name, key)}: `{key}` cannot be {value!r}. Write {wanted}.")
        return Entry(**table)


def reworded(task: Task, entry: Entry | None) -> Task:
    prompt = entry.prompt.replace("\r\n", "\n").strip() if entry else ""
    return replace(task, prompt=prompt, reworded=digest(prompt)) if prompt and prompt != task.prompt else task


def _as_block(prompt: str) -> tomlkit.items.String:
    """Return a prompt as a string that reads well in the file, and holds any text."""
    escaped = re.sub(r'[\\\x00-\x08\x0b-\x1f\x7f]|"(?="")', lambda found: _escape(found[0]), prompt)
    return tomlkit.string(f"\n{escaped}\n", multiline=True, escape=False)


def _escape(character: str) -> str:
    return f"\\{character}" if character in '\\"' else f"\\u{ord(character):04x}"
