"""Reading agent files from the checkout, a commit or an overlay."""

import difflib
import os
import posixpath
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cache
from pathlib import Path

from pytest_autogpt.agents.add_ons import plugins, settings
from pytest_autogpt.agents.add_ons.settings import CLAUDE_SETTINGS
from pytest_autogpt.agents.add_ons.uses import how_to_go_on
from pytest_autogpt.agents.base import Agent
from pytest_autogpt.agents.files import markdown, names
from pytest_autogpt.agents.files.choice import AgentFiles, names_reaching, split_name
from pytest_autogpt.agents.files.discovery import DiscoveredFiles, discover, files_of_add_ons, layered
from pytest_autogpt.agents.files.imports import follow_imports
from pytest_autogpt.agents.files.unread import (
    LARGEST_TOTAL,
    Blob,
    Place,
    PlacedFiles,
    UnreadFiles,
    read_from_disk,
)
from pytest_autogpt.core.config import FOLDER
from pytest_autogpt.core.errors import AutogptError
from pytest_autogpt.core.git import Git
from pytest_autogpt.core.records import AgentFilesMode
from pytest_autogpt.core.trees import SUBMODULE, SYMLINK, File, Tree, follow, with_folders

_SKIPPED = {".git", "__pycache__", ".DS_Store", FOLDER}


class Checkout(UnreadFiles):
    """The checkout's files that git does not ignore."""

    def __init__(self, git: Git) -> None:
        super().__init__("of the checkout")
        self._root = git.path.resolve()
        self._places: dict[str, Place | None] = {}
        """A place is None until it is first looked up."""
        for path in git.paths("ls-files", "-z", "--cached", "--others", "--exclude-standard"):
            # git lists a nested worktree as one folder, with a slash.
            if not path.endswith("/") and not path.startswith(f"{FOLDER}/"):
                self._places[path] = None
        self._known = with_folders(self._places)
        for path in list(filter(names.is_agent_file, self._places)):
            # A submodule, or a link to what git does not list, is read through.
            if not self._link(path):
                del self._places[path]
                self._places.update(_files_on_disk(self._root / path, path))
        self.load(list(filter(names.is_agent_file, self._places)))

    def __iter__(self) -> Iterator[str]:
        return iter(self._places)

    def __len__(self) -> int:
        return len(self._places)

    def _place_of(self, path: str) -> Place | None:
        if path in self._places and self._places[path] is None:
            if link := self._link(path):
                self._places[path] = link
            elif (self._root / path).is_file():
                self._places[path] = self._root / path
        return self._places.get(path)

    def _link(self, path: str) -> File | None:
        link = self._root / path
        if not link.is_symlink():
            return None
        target = os.path.normpath(link.parent / link.readlink())
        if os.path.exists(link) and os.path.relpath(target, self._root) not in self._known:
            return None
        return File(os.fsencode(os.path.relpath(target, link.parent)), SYMLINK)


def files_at(git: Git, ref: str | None) -> Mapping[str, File]:
    """Return the files of the commit `ref`, or with none the checkout's."""
    if ref is None:
        return Checkout(git)
    commit = git.resolve(ref)
    if not commit:
        raise AutogptError(
            f"`{ref}` is no commit of this repository. Name a branch, tag or commit, and `git fetch` it if need be."
        )
    entries = git.entries(commit)
    known = with_folders(entries)
    places: dict[str, Place] = {path: Blob(git, *entry) for path, entry in entries.items()}
    agent_entries = {path: entries[path] for path in filter(names.is_agent_file, entries)}

    # These are read through, as the checkout's are, or an unchanged one would seem to be new.
    links = git.files({path: entry for path, entry in agent_entries.items() if entry[0] == SYMLINK})
    for path, (mode, object_id) in agent_entries.items():
        if mode == SUBMODULE:
            del places[path]
            places.update(_files_of_submodule(git, path, object_id))
        elif mode == SYMLINK:
            target = posixpath.join(posixpath.dirname(path), os.fsdecode(links[path].data))
            target = posixpath.normpath(target)
            if target not in known and os.path.exists(git.path / target):
                del places[path]
                places.update(_files_on_disk(git.path / target, path))

    files = PlacedFiles(f"at {ref}", places)
    files.load(list(filter(names.is_agent_file, places)))
    return files


def read_agent_files(
    git: Git,
    mode: AgentFilesMode,
    without: Sequence[str] = (),
    overlay: Path | None = None,
    ref: str | None = None,
) -> AgentFiles:
    """`ref` is the commit whose files are the `current` ones, in place of the checkout's."""
    without = tuple(sorted(set(map(_normalised, without))))
    added: Tree = {}
    if overlay:
        added = _read_overlay(overlay, git.path)

    if mode != "current":
        if without and mode == "history":
            _require_parts(without, discover(files_at(git, ref)), _agent_files_in_history(git))
        else:
            _require_parts(without, DiscoveredFiles())
        return AgentFiles(mode=mode, without=without, overlay=added)

    project = files_at(git, ref)
    today = discover(project)
    _require_parts(without, today)
    # The overlay's imports and hooks get what they would if it were copied into the checkout.
    imported = follow_imports(added, layered(added, project), today.links.real).files
    brought = {}
    for path, file in imported.items():
        if names.is_document(path) and path not in added:
            brought[path] = file
    for path in files_of_add_ons(added, project) - added.keys():
        if script := project.get(follow(project, path) or ""):
            brought[path] = script
    today = replace(today, files=brought | today.files, warnings=_warnings(today, ref))
    return AgentFiles(mode=mode, current=today, without=without, overlay=added)


def with_installed_plugins(files: AgentFiles, agent: Agent, git: Git) -> AgentFiles:
    """Add the user's copy of each plugin that a snapshot's settings may enable, unless the project holds it itself."""
    installed = agent.installed_plugins()
    if not installed:
        return files
    given = files.given({})
    enabled = plugins.enabled_in(settings.read(CLAUDE_SETTINGS, given.get(CLAUDE_SETTINGS)))
    project = layered(given, Checkout(git))
    copies = {}
    for plugin, folder in installed.items():
        was_enabled = files.mode == "history" and git.text("log", "-1", f"-S{plugin}", "--", CLAUDE_SETTINGS)
        if (plugin in enabled or was_enabled) and plugins.enabled_plugin(plugin, "", project).folder is None:
            try:
                copies[plugin] = _read_overlay(folder, git.path)
            except AutogptError:
                raise AutogptError(
                    f"The plugin {plugin} in {folder} is empty, is over 100 MB, or holds the repository. "
                    + how_to_go_on(f"{CLAUDE_SETTINGS}#enabledPlugins.{plugin}")
                ) from None
    return replace(files, installed_plugins=copies)


def _warnings(today: DiscoveredFiles, ref: str | None) -> tuple[str, ...]:
    if ref:
        return tuple(f"At {ref}: {line}" for line in today.warnings)
    if today.files:
        return today.warnings
    return (
        *today.warnings,
        "The checkout has no agent files that git does not ignore, so `current` is the same as `none`.",
    )


def _normalised(name: str) -> str:
    path, title = split_name(name)
    path = posixpath.normpath(path)
    if title is None:
        return path
    return f"{path}#{' '.join(title.split())}"


def _agent_files_in_history(git: Git) -> list[str]:
    paths = git.paths("log", "-z", "--format=", "--name-only", "--", *names.PATHSPECS)
    return list(filter(names.is_agent_file, paths))


def _require_parts(without: Sequence[str], today: DiscoveredFiles, earlier: Sequence[str] = ()) -> None:
    """Refuse a name that leaves nothing out. It would pay for a second copy of the baseline."""
    paths = sorted({*today.files, *today.imported, *earlier})
    file_names = names_reaching(paths, today.links)

    @cache
    def titles_in(path: str) -> set[str]:
        if settings.is_settings(path):
            return settings.titles_in(path, today.files[path])
        sections = markdown.headings(today.files[path].data)
        return {markdown.TOP, *(section.title for section in sections)}

    for name in without:
        if name in file_names:
            continue
        path, title = split_name(name)
        if title and path in earlier and settings.is_settings(path):
            # Only some task's day may have that add-on.
            continue
        if title is None or path not in today.files:
            listed = ", ".join(paths[:10]) or "none"
            raise AutogptError(f"There is no agent file `{path}` to leave out. There are: {listed}.")
        if title not in titles_in(path):
            nearest = "; ".join(difflib.get_close_matches(title, titles_in(path), n=5, cutoff=0))
            noun = "add-on" if settings.is_settings(path) else "section"
            raise AutogptError(f"{path} has no {noun} `{title}` to leave out. The nearest are: {nearest or 'none'}.")


def _read_overlay(folder: Path, repository: Path) -> Tree:
    if not folder.is_dir():
        raise AutogptError(f"The overlay {folder} is not a folder. Name a folder of files to copy into snapshots.")
    places = {}
    size = 0
    for path, place in _files_on_disk(folder, "", refused=repository.resolve()):
        places[path] = place
        size += place.stat().st_size
        if size > LARGEST_TOTAL:
            raise AutogptError(f"The overlay {folder} is over 100 MB. Keep only the agent's files in it.")
    if not places:
        raise AutogptError(f"The overlay {folder} is empty. Put the files to try in it, such as a CLAUDE.md.")
    return {path: read_from_disk(place) for path, place in places.items()}


def _files_of_submodule(git: Git, folder: str, commit: str) -> Iterator[tuple[str, Blob]]:
    if (git.path / folder / ".git").exists():
        submodule = Git(git.path / folder)
        for path, entry in submodule.entries(commit).items():
            yield f"{folder}/{path}", Blob(submodule, *entry)


def _files_on_disk(
    place: Path,
    name: str,
    refused: Path | None = None,
    above: tuple[str, ...] = (),
) -> Iterator[tuple[str, Path]]:
    """Yield the name and place of a file, or of each file of a folder.

    Links are followed, since they would dangle in a snapshot.
    """
    real = os.path.realpath(place)
    if refused and refused.is_relative_to(real):
        raise AutogptError(
            f"The overlay holds the repository itself ({place}), and with it every answer. Use a folder "
            "with only the files to try, or --autogpt-agent-files=current for the checkout's own."
        )
    if place.is_file():
        yield name, place
    elif place.is_dir() and real not in above:
        for child in sorted(place.iterdir()):
            if child.name not in _SKIPPED:
                child_name = posixpath.join(name, child.name)
                yield from _files_on_disk(child, child_name, refused, (*above, real))
