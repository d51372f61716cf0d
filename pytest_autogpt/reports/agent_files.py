"""What a variant's agent will see, for ``autogpt doctor``."""

from collections.abc import Iterator, Mapping

from pytest_autogpt.agents.base import Agent
from pytest_autogpt.agents.files import names
from pytest_autogpt.agents.files.choice import AgentFiles
from pytest_autogpt.agents.files.discovery import discover
from pytest_autogpt.agents.files.loading import imported_by, seen_by
from pytest_autogpt.agents.files.parts import tokens_in
from pytest_autogpt.core.text import count
from pytest_autogpt.core.trees import File


def describe_seen(agent: Agent, files: AgentFiles, project: Mapping[str, File]) -> Iterator[str]:
    """Yield a line for each file or skill that `agent` loads, and one for the agent files that it does not."""
    given, seen = files.given(project), seen_by(agent, files, project)
    imported = imported_by(agent, given, project).files
    found = discover(project)
    links = files.links(found)
    lines = {}
    for path, file in sorted(seen.items()):
        name = names.skill_of(path) or path
        notes = [
            "a skill" if name != path else f"about {count(tokens_in(file.text), 'token')}",
            *["imported"] * (path in imported),
            *["the project's own, so as of each task's day"] * (path not in given),
            *[f"a link to {links.real(name)}"] * (links.real(name) != name),
            *["from the overlay"] * (path in files.overlay),
        ]
        lines[name] = f"{name} ({'; '.join(notes)})"
    yield from lines.values() or ["no agent files"]
    reached = {links.real(path) for path in seen}
    # A skill is loaded even if some file in its folder is not.
    not_reached = {names.skill_of(path) or path for path in given if links.real(path) not in reached}
    if unread := sorted(not_reached - lines.keys()):
        yield f"there, but not loaded: {', '.join(unread)}"
    if found.samples:
        more = f" and {len(found.samples) - 5} more" * (len(found.samples) > 5)
        yield f"taken for the project's own data, and left alone: {', '.join(sorted(found.samples)[:5])}{more}"
