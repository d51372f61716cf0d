"""The agent files that format 1 gave, which knew no imports and fewer agents. Its trials are recognised by them."""

import re
from collections.abc import Collection

from pytest_autogpt.agents.base import Agent
from pytest_autogpt.agents.files.choice import AgentFiles, content_key, is_named
from pytest_autogpt.agents.files.discovery import Found, discover
from pytest_autogpt.agents.files.loading import loaded_by
from pytest_autogpt.core.trees import Tree, overlaid

_KNOWN = re.compile(r"(^|/)((CLAUDE(\.local)?|AGENTS(\.override)?)\.md$|\.(claude|agents|codex)(/|$))")


def known_files(files: Tree) -> Tree:
    return {path: file for path, file in files.items() if _KNOWN.search(path)}


def fingerprint(files: AgentFiles) -> str:
    return content_key(_kept(files, files.current) | files.overlay)


def gave_the_same(agent: Agent, files: AgentFiles, tree: Tree, own: Collection[str]) -> bool:
    """Return whether format 1's snapshot of `tree` differed from today's only in what `agent` never loads."""
    chosen = _kept(files, discover(tree) if files.mode == "history" else files.current)
    code = {path: file for path, file in tree.items() if not _KNOWN.search(path)}
    old, new = overlaid(overlaid(code, chosen), files.overlay), files.applied_to(tree, own)
    differing = {path for path in {*old, *new} if old.get(path) != new.get(path)}
    loaded = {path for each in (old, new) if differing for path in loaded_by(agent, discover(each).files, each)}
    return differing <= {*discover(tree).files, *files.current.files} - loaded


def _kept(files: AgentFiles, found: Found) -> Tree:
    known = known_files(found.files | found.samples)
    return {path: file for path, file in known.items() if not any(is_named(name, path) for name in files.without)}
