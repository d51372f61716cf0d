"""Which of a snapshot's files an agent really loads."""

import posixpath
from collections.abc import Collection, Mapping
from dataclasses import replace

from pytest_autogpt.agents.base import Agent
from pytest_autogpt.agents.files import names
from pytest_autogpt.agents.files.choice import AgentFiles
from pytest_autogpt.agents.files.discovery import layered
from pytest_autogpt.agents.files.imports import Imported, follow_imports
from pytest_autogpt.core.trees import File, Tree


def loaded_by(agent: Agent, given: Tree, project: Mapping[str, File]) -> Tree:
    """Return the files that `agent` loads, at the start or on demand, where a snapshot of `project` has `given`."""
    return _roots(agent, given) | imported_by(agent, given, project).files


def imported_by(agent: Agent, given: Tree, project: Mapping[str, File]) -> Imported:
    # The project's own agent files have been taken out of the snapshot.
    gone = dict.fromkeys(names.agent_paths(project), File(b""))
    depth = agent.declared_capabilities.import_depth
    found = follow_imports(_roots(agent, given), layered(gone | given, project), depth=depth)
    files = {path: file for path, file in found.files.items() if path in given or path not in gone}
    return replace(found, files=files)


def _roots(agent: Agent, given: Tree) -> Tree:
    def is_hidden(path: str) -> bool:
        rivals = agent.declared_capabilities.hidden_by.get(posixpath.basename(path), ())
        places = (posixpath.join(folder, name) for folder in ("", posixpath.dirname(path)) for name in rivals)
        return any(place in given and given[place].text.strip() for place in places)

    return {
        path: file
        for path, file in given.items()
        if names.is_agent_file(path) and agent.reads(path) and not is_hidden(path)
    }


def seen_by(agent: Agent, files: AgentFiles, project: Mapping[str, File], own: Collection[str] = ()) -> Tree:
    """Return what a variant's choice of files puts before `agent`: all that it loads, and the rest of an overlay."""
    given = files.given(project, own)
    added = {path: given[path] for path in files.overlay if path in given and not names.is_agent_file(path)}
    return loaded_by(agent, given, project) | added
