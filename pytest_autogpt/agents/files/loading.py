"""Which of a snapshot's files an agent really loads."""

import posixpath
from collections.abc import Collection, Mapping
from dataclasses import replace

from pytest_autogpt.agents.add_ons import plugins, scripts
from pytest_autogpt.agents.add_ons.records import AddOn
from pytest_autogpt.agents.base import Agent
from pytest_autogpt.agents.files import names
from pytest_autogpt.agents.files.choice import AgentFiles
from pytest_autogpt.agents.files.discovery import layered
from pytest_autogpt.agents.files.imports import Imported, follow_imports, lists_instructions
from pytest_autogpt.core.trees import File, Files, Tree


def loaded_by(agent: Agent, given: Tree, project: Mapping[str, File]) -> Tree:
    """Return the files that `agent` loads, at the start or on demand, where a snapshot of `project` has `given`."""
    everything = layered(given, project)
    applied = [add_on for add_on in add_ons_of(agent, given, project) if not add_on.not_applied]
    run = {path: everything[path] for path in scripts.files_of(applied, everything) if path in everything}
    return _roots(agent, given) | imported_by(agent, given, project).files | run


def add_ons_for(agent: Agent, files: Files) -> list[AddOn]:
    if not agent.declared_capabilities.tracks_add_ons:
        return []
    return agent.add_ons(files)


def add_ons_of(agent: Agent, given: Tree, project: Mapping[str, File]) -> list[AddOn]:
    """Return the add-ons that are meant for `agent`, where a snapshot of `project` has `given`."""
    return [add_on for add_on in agent.add_ons(layered(given, project)) if add_on.path in given]


def imported_by(agent: Agent, given: Tree, project: Mapping[str, File]) -> Imported:
    # The project's own agent files have been taken out of the snapshot.
    gone = dict.fromkeys(names.agent_paths(project), File(b""))
    depth = agent.declared_capabilities.import_depth
    # An agent that follows no ``@path`` still loads what its settings list.
    roots = [path for path in _roots(agent, given) if depth or lists_instructions(path)]
    imported = follow_imports(roots, layered(gone | given, project), depth=depth or 1)
    files = {path: file for path, file in imported.files.items() if path in given or path not in gone}
    return replace(imported, files=files)


def why_unread(agent: Agent, path: str, given: Tree) -> str:
    """Return why `agent` passes over a file that it would load elsewhere or otherwise, with the remedy; or ""."""
    capabilities = agent.declared_capabilities
    if rival := _loaded_instead(agent, path, given):
        if not capabilities.import_depth:
            return f"it loads {rival} instead. Merge the two"
        relative = posixpath.relpath(f"/{path}", f"/{posixpath.dirname(rival)}")
        return f"it loads {rival} instead. Add the line @{relative} to that file"
    if not capabilities.finds_nested_skills:
        skill = names.skill_of(path)
        if skill and _only_groups_skills(skill, given):
            return f"it finds only the skills that lie directly in {posixpath.dirname(skill)}. Move it there"
    return agent.why_ignored(path, given)


def _loaded_instead(agent: Agent, path: str, given: Tree) -> str | None:
    """Return the file, at the top or beside `path`, that makes `agent` pass over `path`."""
    rival_names = agent.declared_capabilities.hidden_by.get(posixpath.basename(path), ())
    for folder in ("", posixpath.dirname(path)):
        for name in rival_names:
            rival = posixpath.join(folder, name)
            if rival in given and given[rival].text.strip():
                return rival
    return None


def _only_groups_skills(folder: str, given: Tree) -> bool:
    """Return whether a folder is neither a skill nor a plugin, and has skills further down."""
    if f"{folder}/SKILL.md" in given or f"{folder}/{plugins.MANIFEST}" in given:
        return False
    return any(path.startswith(f"{folder}/") and path.endswith("/SKILL.md") for path in given)


def _roots(agent: Agent, given: Tree) -> Tree:
    return {
        path: file
        for path, file in given.items()
        if names.is_agent_file(path) and agent.reads(names.as_looked_up(path)) and not why_unread(agent, path, given)
    }


def seen_by(agent: Agent, files: AgentFiles, project: Mapping[str, File], own: Collection[str] = ()) -> Tree:
    """Return what a variant's choice of files puts before `agent`: all that it loads, and the rest of an overlay."""
    given = files.given(project, own)
    added = {path: given[path] for path in files.overlay if path in given and not names.is_agent_file(path)}
    return loaded_by(agent, given, project) | added
