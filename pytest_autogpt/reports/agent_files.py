"""What a variant's agent will see, for ``autogpt doctor``."""

from collections.abc import Iterator, Mapping

from pytest_autogpt.agents.add_ons import scripts
from pytest_autogpt.agents.base import Agent
from pytest_autogpt.agents.files import names
from pytest_autogpt.agents.files.choice import AgentFiles
from pytest_autogpt.agents.files.discovery import discover, layered
from pytest_autogpt.agents.files.loading import add_ons_of, imported_by, seen_by
from pytest_autogpt.agents.files.parts import tokens_in
from pytest_autogpt.core.text import count, first_few
from pytest_autogpt.core.trees import File

_KINDS = {
    "hook": "a hook",
    "server": "an MCP server",
    "sub-agent": "a sub-agent",
    "command": "a command",
    "plugin": "a plugin",
    "permissions": "permission rules",
}


def describe_seen(agent: Agent, files: AgentFiles, project: Mapping[str, File]) -> Iterator[str]:
    """Yield a line for each file, skill or add-on that `agent` loads, and one for the agent files that it does not."""
    given = files.given(project)
    seen = seen_by(agent, files, project)
    imported = imported_by(agent, given, project).files
    discovered = discover(project)
    links = files.links(discovered)
    lines = {}
    add_ons = add_ons_of(agent, given, project)
    applied = [add_on for add_on in add_ons if not add_on.not_applied]
    everything = layered(given, project)
    of_add_ons = {*scripts.files_of(applied, everything), *(add_on.path for add_on in add_ons)}
    from_overlay = {add_on.name for add_on in agent.add_ons(files.overlay)}
    for add_on in applied:
        notes = [_KINDS[add_on.kind]]
        if run := sorted(scripts.files_of([add_on], everything)):
            notes.append(f"with {first_few(run, 3)}")
        if add_on.name in from_overlay:
            notes.append("from the overlay")
        lines[add_on.name] = f"{add_on.name} ({'; '.join(notes)})"
    for path, file in sorted(seen.items()):
        if path in of_add_ons and path not in imported:
            continue
        name = names.skill_of(path) or path
        if name == path:
            notes = [f"about {count(tokens_in(file.text), 'token')}"]
        else:
            notes = ["a skill"]
        if path in imported:
            notes.append("imported")
        if path not in given:
            notes.append("the project's own, so as of each task's day")
        if links.real(name) != name:
            notes.append(f"a link to {links.real(name)}")
        if path in files.overlay:
            notes.append("from the overlay")
        lines[name] = f"{name} ({'; '.join(notes)})"
    yield from lines.values() or ["no agent files"]
    reached = {links.real(path) for path in seen}
    # A skill is loaded even if some file in its folder is not.
    not_reached = {names.skill_of(path) or path for path in given if links.real(path) not in reached}
    if unread := sorted(not_reached - lines.keys()):
        yield f"there, but not loaded: {', '.join(unread)}"
    if samples := sorted(discovered.samples):
        listed = ", ".join(samples[:5])
        if len(samples) > 5:
            listed += f" and {len(samples) - 5} more"
        yield f"taken for the project's own data, and left alone: {listed}"
