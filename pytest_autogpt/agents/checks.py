"""Noticing, before any money is spent, settings that an agent would ignore or must not be given."""

import re
from collections.abc import Iterator
from pathlib import Path

from pytest_autogpt.agents.add_ons.on_disk import declaring_files, describe_stripped
from pytest_autogpt.agents.add_ons.settings import is_settings
from pytest_autogpt.agents.base import Agent
from pytest_autogpt.agents.files.choice import AgentFiles, leave_out
from pytest_autogpt.agents.files.discovery import Links
from pytest_autogpt.agents.files.imports import Imported
from pytest_autogpt.agents.files.loading import add_ons_for, imported_by, loaded_by, why_unread
from pytest_autogpt.agents.files.names import is_agent_file, is_instruction_file
from pytest_autogpt.core.config import Config
from pytest_autogpt.core.errors import AutogptError
from pytest_autogpt.core.text import first_few


def check_set_up(agent: Agent, config: Config, files: AgentFiles, root: Path) -> Iterator[str]:
    """Refuse settings that would silently do nothing, and yield warnings about those that might."""
    _refuse_unusable_settings(agent, config)
    agent.review_checkout(root)
    yield from agent.review_config(config)
    yield from _passed_over(agent, files)
    yield from _not_applied(agent, files, root)
    yield from files.current.warnings
    imported = imported_by(agent, files.given({}), {})
    yield from _broken_imports(files, imported)
    if unread := _unread_in_overlay(agent, files, imported):
        yield f"{agent.name} will never load these files of the overlay: {', '.join(unread[:8])}."


def _refuse_unusable_settings(agent: Agent, config: Config) -> None:
    bench = config.bench
    capabilities = agent.declared_capabilities
    if bench.trial_budget and not capabilities.obeys_trial_budget:
        raise AutogptError(f"The agent {agent.name} has no cap for each trial. Drop trial_budget, and use timeout.")
    for argument in bench.agent_args:
        if capabilities.confining_arguments and re.match(capabilities.confining_arguments, argument):
            raise AutogptError(
                f"The argument {argument} would change how {agent.name} is confined, and could put the answer in its "
                "reach. Drop it, or give the whole command line as the agent."
            )


def _broken_imports(files: AgentFiles, imported: Imported) -> Iterator[str]:
    """Yield the warnings about imports that the project's own files have not given already."""
    for warning in imported.warnings:
        if not any(given.endswith(warning) for given in files.current.warnings):
            yield warning
    for importer, path in imported.missing:
        if importer in files.overlay:
            yield f"The overlay imports {path} but does not have it, so the agent gets it only where a task's files do."


def _unread_in_overlay(agent: Agent, files: AgentFiles, imported: Imported) -> list[str]:
    """Return the overlay's agent files that `agent` never loads, or all of its files if it loads none."""
    links = files.current.links
    through_links = links.copies_of(files.overlay)

    def is_read(path: str) -> bool:
        if path in imported.files or agent.reads(path):
            return True
        return any(agent.reads(copy) for copy in through_links if path in links.chain(copy))

    if not any(is_read(path) for path in files.overlay):
        return list(files.overlay)
    meant_for_it = [path for path in files.overlay if is_agent_file(path) or path.endswith("SKILL.md")]
    return [path for path in meant_for_it if not is_read(path)]


def _not_applied(agent: Agent, files: AgentFiles, root: Path) -> Iterator[str]:
    """Name the add-ons and settings that the agent will run without. Today's stand for those of each task's day."""
    given = files.given({})
    if files.mode == "history":
        given = leave_out(declaring_files(root.resolve()), files.without, Links()) | given
    by_reason: dict[str, list[str]] = {}
    for add_on in add_ons_for(agent, given):
        if add_on.not_applied:
            by_reason.setdefault(add_on.not_applied, []).append(add_on.name)
    for why, names in by_reason.items():
        yield f"Not applied: {first_few(names)}, because {why}."
    for path, file in given.items():
        if is_settings(path) and agent.reads(path) and agent.declared_capabilities.has_shell:
            yield from describe_stripped(path, agent.confine(path, file)[1])


def _passed_over(agent: Agent, files: AgentFiles) -> Iterator[str]:
    """Warn of the instructions and skills that seem to be meant for this agent, and that it reads in part or not."""
    given = files.given({})
    longest = agent.declared_capabilities.longest_instructions
    loaded = loaded_by(agent, given, {})
    texts = {file.data for file in loaded.values()}
    for path, file in sorted(given.items()):
        if not (is_instruction_file(path) or path.endswith("/SKILL.md")) or not agent.reads(path):
            continue
        if path in loaded and is_instruction_file(path) and len(file.data) > longest:
            yield (
                f"{agent.name} reads only the first {longest:,} of the {len(file.data):,} bytes of {path}. "
                "Shorten it, or move parts of it into skills."
            )
        elif file.data not in texts and (why := why_unread(agent, path, given)):
            yield f"{agent.name} does not load {path}, because {why}."
