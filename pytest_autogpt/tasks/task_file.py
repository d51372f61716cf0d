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
_INLINE_TASKS_TABLE = re.compile(r"^tasks\s*=", re.MULTILINE)
_NEEDS_ESCAPE = re.compile(r'[\\\x00-\x08\x0b-\x1f\x7f]|"(?="")')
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
        if not self.entries:
            return {}
        by_start = defaultdict(list)
        by_change = defaultdict(list)
        for task in tasks:
            by_start[task.id[:7]].append(task)
            by_change[task.change].append(task)
        own_tasks = {}
        for name in self.entries:
            own_tasks[name] = [task for task in by_start[name[:7].lower()] if _is_id_of(name, task.id)]
        lost = [name.lower() for name in self.entries if not own_tasks[name]]
        changes_today: Mapping[str, str] = {}
        if lost:
            changes_today = follow(lost)

        task_ids = {}
        for name, entry in self.entries.items():
            own = own_tasks[name]
            if own:
                changes = [task.change for task in own]
            else:
                changes = [changes_today.get(name.lower(), ""), entry.change]
            alike = _tasks_of_first(changes, by_change)
            # Scripts can give two commits one key, and an id then names only its own.
            own_sources = {task.source for task in own}
            others = [task for task in alike if task.source not in own_sources]
            task_ids[name] = [task.id for task in own + others]
        return task_ids

    def by_task(self, followed: Mapping[str, Sequence[str]]) -> dict[str, Entry]:
        """Return each task's entry. One under its own id outranks one that has followed it."""
        entries = {}
        for name, task_ids in followed.items():
            for task_id in task_ids:
                entries[task_id] = self.entries[name]
        for name, task_ids in followed.items():
            own = self.entries[name]
            for task_id in task_ids:
                if _is_id_of(name, task_id):
                    entries[task_id] = replace(own, prompt=own.prompt or entries[task_id].prompt)
        return entries

    def where(self, name: str, key: str = "") -> str:
        """Return the file and line of an entry, or of one of its keys."""
        name_pattern = re.compile(rf"""^\s*(\[+\s*)?(tasks\s*\.\s*)?["']?{re.escape(name)}["']?\s*[\].=]""")
        number = self._line_with(name_pattern, start=1)
        if key:
            key_pattern = re.compile(rf"""(^|[.{{,])\s*["']?{re.escape(key)}["']?\s*[=\].]""")
            number = self._line_with(key_pattern, start=number)
        return f"{self.path}, line {number}"

    def write_prompt(self, task: Task, prompt: str, origin: str) -> None:
        """Give a task a prompt, unless it has been given one meanwhile. The rest of the file stays as it is."""
        current = TaskFile(self.path.parents[1])
        name = current._name_for(task)
        if current.entries.get(name, Entry()).prompt:
            return
        keys = {"prompt": _as_block(prompt), "origin": origin, "change": task.change}
        text = current._text.replace("\r\n", "\n") or _OPENING
        if name in current.entries or _INLINE_TASKS_TABLE.search(text):
            document: Any = tomlkit.parse(text)
            document["tasks"].setdefault(name, tomlkit.inline_table()).update(keys)
            text = tomlkit.dumps(document)
        else:
            title = " ".join(printable(task.title).split())
            text = f"{text.rstrip()}\n\n[tasks.{name}]  # {title}\n{tomlkit.dumps(keys)}"
        if "\r\n" in current._text:
            text = text.replace("\n", "\r\n")
        write_whole(self.path, text.encode(errors="replace"))

    def _name_for(self, task: Task) -> str:
        """Return the id under which the file has a task, or would have it."""
        for name in self.entries:
            if _is_id_of(name, task.id):
                return name
        return task.id

    def _line_with(self, pattern: re.Pattern[str], *, start: int) -> int:
        """Return the number of the first line from `start` on that matches, or `start` if none does."""
        lines = self._text.splitlines()[start - 1 :]
        for number, line in enumerate(lines, start):
            if pattern.search(line):
                return number
        return start

    def _tables(self) -> dict[str, Any]:
        try:
            data = tomli.loads(self._text)
        except tomli.TOMLDecodeError as error:
            if "twice" in str(error):
                remedy = "Give each task one table"
            else:
                remedy = "Put a prompt between ''' and ''', where quotes, backslashes and line breaks are plain text"
            raise AutogptError(f"{self.path} is not valid TOML: {error}. Correct that line. {remedy}.") from None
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
        types = {field.name: type(field.default) for field in fields(Entry)}
        for key, value in table.items():
            if key not in types:
                [nearest] = difflib.get_close_matches(key.lower(), types, n=1, cutoff=0)
                raise AutogptError(
                    f"{self.where(name, key)}: unknown key `{key}`. The nearest valid one is `{nearest}`."
                )
            is_blank_prompt = key == "prompt" and not str(value).strip()
            if is_blank_prompt or not isinstance(value, types[key]):
                if key == "exclude":
                    wanted = "true or false, without quotes"
                else:
                    wanted = "some text, in quotes"
                raise AutogptError(f"{self.where(name, key)}: `{key}` cannot be {value!r}. Write {wanted}.")
        return Entry(**table)


def reworded(task: Task, entry: Entry | None) -> Task:
    if not entry:
        return task
    prompt = entry.prompt.replace("\r\n", "\n").strip()
    if not prompt or prompt == task.prompt:
        return task
    return replace(task, prompt=prompt, reworded=digest(prompt))


def _is_id_of(name: str, task_id: str) -> bool:
    """Return whether an entry's name is a task's id. It may be shortened, or a whole commit id."""
    return task_id.startswith(name[:10].lower())


def _tasks_of_first(changes: Sequence[str], by_change: Mapping[str, list[Task]]) -> list[Task]:
    """Return the tasks of the first of `changes` that has any."""
    for change in changes:
        if change and change in by_change:
            return by_change[change]
    return []


def _as_block(prompt: str) -> tomlkit.items.String:
    """Return a prompt as a string that reads well in the file, and holds any text."""
    escaped = _NEEDS_ESCAPE.sub(_escape, prompt)
    return tomlkit.string(f"\n{escaped}\n", multiline=True, escape=False)


def _escape(match: re.Match[str]) -> str:
    character = match[0]
    if character in '\\"':
        return f"\\{character}"
    return f"\\u{ord(character):04x}"
