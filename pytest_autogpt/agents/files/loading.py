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
    return agent.add_ons(files) if agent.declared_capabilities.tracks_add_ons else []


def add_ons_of(agent: Agent, given: Tree, project: Mapping[str, File]) -> list[AddOn]:
    """Return the add-ons that are meant for `agent`, where a snapshot of `project` has `given`."""
    return [add_on for add_on in agent.add_ons(layered(given, project)) if add_on.path in given]


def imported_by(agent: Agent, given: Tree, project: Mapping[str, File]) -> Imported:
    # The project's own agent files have been taken out of the snapshot.
    gone = dict.fromkeys(names.agent_paths(project), File(b""))
    depth = agent.declared_capabilities.import_depth
    # An agent that follows no ``@path`` still loads what its settings list.
    roots = [path for path in _roots(agent, given) if depth or lists_instructions(path)]
    found = follow_imports(roots, layered(gone | given, project), depth=depth or 1)
    files = {path: file for path, file in found.files.items() if path in given or path not in gone}
    return replace(found, files=files)


def why_unread(agent: Agent, path: str, given: Tree) -> str:
    """Return why `agent` passes over a file that it would load elsewhere or otherwise, with the remedy; or ""."""
    capabilities, name = agent.declared_capabilities, posixpath.basename(path)
    for folder in ("", posixpath.dirname(path)):
        for rival in (posixpath.join(folder, each) for each in capabilities.hidden_by.get(name, ())):
            if rival in given and given[rival].text.strip():
                line = "@" + posixpath.relpath(f"/{path}", f"/{posixpath.dirname(rival)}")
                remedy = f"Add the line {line} to that file" if capabilities.import_depth else "Merge the two"
                return f"it loads {rival} instead. {remedy}"
    skill = "" if capabilities.finds_nested_skills else names.skill_of(path)
    is_found = f"{skill}/SKILL.md" in given or f"{skill}/{plugins.MANIFEST}" in given
    if skill and not is_found and any(_is_skill_below(each, skill) for each in given):
        return f"it finds only the skills that lie directly in {posixpath.dirname(skill)}. Move it there"
    return agent.why_ignored(path, given)


def _is_skill_below(path: str, folder: str) -> bool:
    return path.startswith(f"{folder}/") and path.endswith("/SKILL.md")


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
