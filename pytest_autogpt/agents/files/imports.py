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
    found, graph, level = Imported(), dict[str, list[str]](), [path for path in roots if may_import(path)]
    while level and depth:
        reached = []
        for path in level:
            source = follow(project, path) or path
            if real(source) in graph or not (importer := project.get(source)):
                continue
            graph[real(source)] = []
            for written, target in _targets(real(source), importer, project):
                file = None if _leaves(written, target) else project.get(follow(project, target) or "")
                if file and file.mode != SUBMODULE:
                    found.files[target] = file
                    graph[real(source)].append(real(follow(project, target) or target))
                    reached += [target] * (names.is_document(target) or may_import(target))
                elif _leaves(written, target) and re.search(r"\.\w+$", written):
                    found.warnings.append(_OUTSIDE.format(real(source), written))
                elif written.endswith(".md"):
                    found.missing.append((real(source), target))
        level, depth = reached, depth - 1
    try:
        graphlib.TopologicalSorter(graph).prepare()
    except graphlib.CycleError as error:
        cycle = " imports ".join(reversed(error.args[1]))
        found.warnings.append(f"The imports form a cycle: {cycle}. Each file is given once; remove one of the imports.")
    return found


def _targets(path: str, file: File, project: Mapping[str, File]) -> Iterator[tuple[str, str]]:
    """Yield each import as it is written, and as a path from the root."""
    if not lists_instructions(path):
        yield from ((each.target, target_of(path, each)) for each in markdown.imports(file.data))
        return
    for listed in _LISTED.findall(file.text):
        for written in re.findall(r'"([^"]*)"', listed):
            pattern = posixpath.normpath(posixpath.join(names.home_of(path), written)).replace("**/", "*")
            yield from ((written, each) for each in project if fnmatchcase(each, pattern))
            yield from [(written, pattern)] * _leaves(written, pattern)


def _leaves(written: str, target: str) -> bool:
    return written.startswith(("~/", "/")) or target.startswith("../") or "://" in written
