"""Following the imports of instruction files, to any depth."""

import graphlib
import posixpath
import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from fnmatch import fnmatchcase

from pytest_autogpt.agents.files import markdown, names
from pytest_autogpt.core.trees import SUBMODULE, File, Tree, follow

# opencode's `instructions` and Gemini's `context.fileName`. The files may have comments, so they are not JSON.
_LISTS_INSTRUCTIONS = re.compile(r"(^|/)(opencode\.jsonc?|\.gemini/settings\.json)$")
_LISTED = re.compile(r'"(?:instructions|fileName|contextFileName)"\s*:\s*(\[[^]]*]|"[^"]*")')
_QUOTED = re.compile(r'"([^"]*)"')
_FILE_SUFFIX = re.compile(r"\.\w+$")
_OUTSIDE = (
    "{} imports {}, which is outside the repository, so the agent does not get it. "
    "To measure that text, copy it into the repository and import it from there."
)


@dataclass
class Imported:
    files: Tree = field(default_factory=dict)
    """The files that are reached, by the path that each is imported under."""
    warnings: list[str] = field(default_factory=list)
    """Of imports that leave the repository, and of a cycle."""
    missing: list[tuple[str, str]] = field(default_factory=list)
    """Each importer of a Markdown file that is not there, with that file."""


def lists_instructions(path: str) -> bool:
    return bool(_LISTS_INSTRUCTIONS.search(path))


def may_import(path: str) -> bool:
    return names.is_instruction_file(path) or names.is_rule_file(path) or lists_instructions(path)


def target_of(importer: str, written: markdown.Import) -> str:
    return posixpath.normpath(posixpath.join(posixpath.dirname(importer), written.target))


def follow_imports(
    roots: Iterable[str], project: Mapping[str, File], real: Callable[[str], str] = str, depth: float = float("inf")
) -> Imported:
    """Return what `roots` import. `real` gives the path that a link leads to, from which its imports are taken."""
    imported = Imported()
    graph: dict[str, list[str]] = {}
    level = [path for path in roots if may_import(path)]
    while level and depth:
        next_level = []
        for path in level:
            source = follow(project, path) or path
            importer = real(source)
            if importer in graph:
                continue
            file = project.get(source)
            if not file:
                continue
            targets = _add_imports(imported, importer, file, project)
            graph[importer] = [real(follow(project, target) or target) for target in targets]
            next_level += [target for target in targets if names.is_document(target) or may_import(target)]
        level = next_level
        depth -= 1
    imported.warnings += _warn_of_cycle(graph)
    return imported


def _add_imports(imported: Imported, importer: str, file: File, project: Mapping[str, File]) -> list[str]:
    """Add what one file imports to `imported`. Return the paths of the imports that the project has."""
    reached = []
    for written, target in _targets(importer, file, project):
        is_outside = _leaves(written, target)
        target_file = None
        if not is_outside:
            target_file = project.get(follow(project, target) or "")
        if target_file and target_file.mode != SUBMODULE:
            imported.files[target] = target_file
            reached.append(target)
        elif is_outside and _FILE_SUFFIX.search(written):
            imported.warnings.append(_OUTSIDE.format(importer, written))
        elif written.endswith(".md"):
            imported.missing.append((importer, target))
    return reached


def _warn_of_cycle(graph: Mapping[str, list[str]]) -> list[str]:
    try:
        graphlib.TopologicalSorter(graph).prepare()
    except graphlib.CycleError as error:
        cycle = " imports ".join(reversed(error.args[1]))
        return [f"The imports form a cycle: {cycle}. Each file is given once; remove one of the imports."]
    return []


def _targets(path: str, file: File, project: Mapping[str, File]) -> Iterator[tuple[str, str]]:
    """Yield each import as it is written, and as a path from the root."""
    if not lists_instructions(path):
        for an_import in markdown.imports(file.data):
            yield an_import.target, target_of(path, an_import)
        return
    for listed in _LISTED.findall(file.text):
        for written in _QUOTED.findall(listed):
            from_root = posixpath.normpath(posixpath.join(names.home_of(path), written))
            pattern = from_root.replace("**/", "*")
            for candidate in project:
                if fnmatchcase(candidate, pattern):
                    yield written, candidate
            if _leaves(written, pattern):
                yield written, pattern


def _leaves(written: str, target: str) -> bool:
    return written.startswith(("~/", "/")) or target.startswith("../") or "://" in written
