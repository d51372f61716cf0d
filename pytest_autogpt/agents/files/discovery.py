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
        while link := next((each for each in (*folders_of(path), path) if each in self.targets), None):
            path = self.targets[link] + path.removeprefix(link)
            if path in chain or len(chain) > len(self.targets):
                break
            chain.append(path)
        return chain

    def real(self, path: str) -> str:
        return self.chain(path)[-1]

    def copies_of(self, files: Tree) -> Tree:
        """Return `files` under the other paths by which links reach them."""
        copies: Tree = {}
        level = files
        for _ in self.targets:
            level = {
                link + path.removeprefix(target): file
                for link, target in self.targets.items()
                for path, file in level.items()
                if target in (path, *folders_of(path)) and target not in folders_of(link)
            }
            level = {path: file for path, file in level.items() if path not in files}
            copies = level | copies
        return copies

    def as_copy(self, path: str, file: File, is_file: Callable[[str], bool]) -> File:
        """Return a link's copy, whose imports still lead where they did from the real file's folder."""
        real, folder = self.real(path), posixpath.dirname(path)
        if posixpath.dirname(real) == folder or not (names.is_instruction_file(path) or names.is_rule_file(path)):
            return file

        def moved(each: markdown.Import) -> str:
            if each.target.startswith(("~", "/")) or not is_file(target_of(real, each)):
                return f"@{each.written}"
            return "@" + posixpath.relpath(f"/{target_of(real, each)}", f"/{folder}").replace(" ", "\\ ")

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
    warnings, ours = [], set(names.agent_paths(project))
    for path in filter(names.is_agent_file, project):
        copies = {path + rest: file for rest, file in _contents(project, path, targets)}
        is_sample = path not in ours
        (samples if is_sample else files).update(copies)
        if not copies and not is_sample and path in project:
            warnings.append(f"{path} is a link that leads nowhere, or to itself, so the agent does not get it.")
    links = Links(targets)
    imported = follow_imports(list(files), layered(files, project), links.real)
    for path in imported.files.keys() - files.keys():
        if names.is_document(path):
            files |= {path + rest: file for rest, file in _contents(project, path, targets)}
    for path in sorted(files_of_add_ons(files, project) - files.keys()):
        files |= {path + rest: file for rest, file in _contents(project, path, targets)}
    for link in targets.keys() & files.keys():
        files |= {links.real(link): files[link]} if names.is_document(links.real(link)) else {}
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
    return scripts.files_of([add_on for add_on in add_ons_in(everything) if add_on.path in given], everything)


def _not_given(imported: Imported, files: Tree) -> Iterator[str]:
    for importer, path in imported.missing:
        yield f"{importer} imports {path}, which is missing or is ignored by git, so the agent does not get it."
    if own := sorted(imported.files.keys() - files.keys()):
        yield f"These imports stay as they were on each task's day, as today's could hold answers: {', '.join(own)}."


def layered(top: Tree, project: Mapping[str, File]) -> Mapping[str, File]:
    """Return a view of `project` with `top` over it, which reads no file until it is asked for."""
    return ChainMap(top, cast(MutableMapping[str, File], project))


def _contents(
    project: Mapping[str, File], path: str, targets: dict[str, str], above: tuple[str, ...] = ()
) -> Iterator[tuple[str, File]]:
    """Yield the file that `path` leads to, or a folder's files with the rest of their paths. Links go in `targets`."""
    real = follow(project, path)
    if not real or real in above:
        return
    while path != real:
        link = project.get(path)
        target = posixpath.join(posixpath.dirname(path), os.fsdecode(link.data)) if link else real
        following = project.get(target := posixpath.normpath(target))
        targets[path] = target if following and following.mode == SYMLINK and target != path else real
        path = targets[path]
    if file := project.get(real):
        yield "", file
        return
    for other in [each for each in project if each.startswith(real + "/")]:
        for rest, file in _contents(project, other, targets, (*above, real)):
            yield other.removeprefix(real) + rest, file
