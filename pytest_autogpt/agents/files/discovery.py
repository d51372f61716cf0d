"""Finding a project's agent files: those that are named so, and the documents and scripts that they name."""

import os
import posixpath
from collections import ChainMap
from collections.abc import Callable, Iterator, Mapping, MutableMapping
from dataclasses import dataclass, field, replace
from typing import cast

from pytest_autogpt.agents.add_ons import scripts
from pytest_autogpt.agents.add_ons.finding import add_ons_in, may_declare_add_ons
from pytest_autogpt.agents.files import markdown, names
from pytest_autogpt.agents.files.imports import Imported, follow_imports, target_of
from pytest_autogpt.core.trees import SYMLINK, File, Tree, folders_of, follow


@dataclass(frozen=True)
class Links:
    """Where each link leads. Snapshots get copies, so that an overlay can replace a link or add to a linked folder."""

    targets: dict[str, str] = field(default_factory=dict)

    def chain(self, path: str) -> list[str]:
        """Return `path`, and then each path that its links lead through."""
        chain = [path]
        while link := self._outermost_link(path):
            path = self.targets[link] + path.removeprefix(link)
            if path in chain or len(chain) > len(self.targets):
                break
            chain.append(path)
        return chain

    def _outermost_link(self, path: str) -> str | None:
        for candidate in (*folders_of(path), path):
            if candidate in self.targets:
                return candidate
        return None

    def real(self, path: str) -> str:
        return self.chain(path)[-1]

    def copies_of(self, files: Tree) -> Tree:
        """Return `files` under the other paths by which links reach them."""
        copies: Tree = {}
        level = files
        for _ in self.targets:
            linked = self._through_one_link(level)
            level = {path: file for path, file in linked.items() if path not in files}
            copies = level | copies
        return copies

    def _through_one_link(self, files: Tree) -> Tree:
        copies: Tree = {}
        for link, target in self.targets.items():
            if target in folders_of(link):
                # A link to a folder above itself would give copies without end.
                continue
            for path, file in files.items():
                if target == path or target in folders_of(path):
                    copies[link + path.removeprefix(target)] = file
        return copies

    def as_copy(self, path: str, file: File, is_file: Callable[[str], bool]) -> File:
        """Return a link's copy, whose imports still lead where they did from the real file's folder."""
        real = self.real(path)
        folder = posixpath.dirname(path)
        if posixpath.dirname(real) == folder or not (names.is_instruction_file(path) or names.is_rule_file(path)):
            return file

        def moved(an_import: markdown.Import) -> str:
            target = target_of(real, an_import)
            if an_import.target.startswith(("~", "/")) or not is_file(target):
                return f"@{an_import.written}"
            relative = posixpath.relpath(f"/{target}", f"/{folder}")
            return "@" + relative.replace(" ", "\\ ")

        return replace(file, data=markdown.with_imports(file.data, moved))


@dataclass(frozen=True, kw_only=True)
class DiscoveredFiles:
    files: Tree = field(default_factory=dict)
    """The agent files, with a copy for each link."""
    links: Links = Links()
    imported: tuple[str, ...] = ()
    """All that they import, the project's own files included."""
    samples: Tree = field(default_factory=dict)
    """The project's data that is named like agent files."""
    warnings: tuple[str, ...] = ()


def discover(project: Mapping[str, File]) -> DiscoveredFiles:
    files: Tree = {}
    samples: Tree = {}
    targets: dict[str, str] = {}
    warnings = []
    agent_paths = set(names.agent_paths(project))

    def copies_at(path: str) -> Tree:
        return {path + rest: file for rest, file in _contents(project, path, targets)}

    for path in filter(names.is_agent_file, project):
        copies = copies_at(path)
        if path not in agent_paths:
            samples.update(copies)
        elif copies:
            files.update(copies)
        elif path in project:
            warnings.append(f"{path} is a link that leads nowhere, or to itself, so the agent does not get it.")
    links = Links(targets)
    imported = follow_imports(list(files), layered(files, project), links.real)
    for path in imported.files.keys() - files.keys():
        if names.is_document(path):
            files |= copies_at(path)
    for path in sorted(files_of_add_ons(files, project) - files.keys()):
        files |= copies_at(path)
    for link in targets.keys() & files.keys():
        real = links.real(link)
        if names.is_document(real):
            files[real] = files[link]
    return DiscoveredFiles(
        files={path: file for path, file in files.items() if path not in samples},
        links=links,
        imported=tuple(imported.files),
        samples=samples,
        warnings=(*warnings, *imported.warnings, *_not_given(imported, files)),
    )


def files_of_add_ons(given: Tree, project: Mapping[str, File]) -> set[str]:
    """Return the scripts and plugins that come with the add-ons which `given` declares."""
    if not any(map(may_declare_add_ons, given)):
        return set()
    everything = layered(given, project)
    add_ons = [add_on for add_on in add_ons_in(everything) if add_on.path in given]
    return scripts.files_of(add_ons, everything)


def _not_given(imported: Imported, files: Tree) -> Iterator[str]:
    for importer, path in imported.missing:
        yield f"{importer} imports {path}, which is missing or is ignored by git, so the agent does not get it."
    if own := sorted(imported.files.keys() - files.keys()):
        yield f"These imports stay as they were on each task's day, as today's could hold answers: {', '.join(own)}."


def layered(top: Tree, project: Mapping[str, File]) -> Mapping[str, File]:
    """Return a view of `project` with `top` over it, which reads no file until it is asked for."""
    return ChainMap(top, cast(MutableMapping[str, File], project))


def _next_link(project: Mapping[str, File], path: str) -> str | None:
    """Return the path that the link at `path` leads to, if that is another link."""
    link = project.get(path)
    if not link:
        return None
    target = posixpath.normpath(posixpath.join(posixpath.dirname(path), os.fsdecode(link.data)))
    following = project.get(target)
    if following and following.mode == SYMLINK and target != path:
        return target
    return None


def _contents(
    project: Mapping[str, File], path: str, targets: dict[str, str], above: tuple[str, ...] = ()
) -> Iterator[tuple[str, File]]:
    """Yield the file that `path` leads to, or a folder's files with the rest of their paths. Links go in `targets`."""
    real = follow(project, path)
    if not real or real in above:
        return
    while path != real:
        targets[path] = _next_link(project, path) or real
        path = targets[path]
    if file := project.get(real):
        yield "", file
        return
    inside = [other for other in project if other.startswith(real + "/")]
    for other in inside:
        for rest, file in _contents(project, other, targets, (*above, real)):
            yield other.removeprefix(real) + rest, file
