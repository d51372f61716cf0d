"""A cut puts shorter text, or none, in the place of one part of the agent files.

It keeps the text that it replaces, so it is never applied to other words, and can be undone.
"""

import re
from dataclasses import replace

from pytest_autogpt.agents.files import markdown, names
from pytest_autogpt.agents.files.choice import split_name
from pytest_autogpt.agents.files.promoted import BLOCK, ORIGINAL_FILE
from pytest_autogpt.core.front_matter import SkillError
from pytest_autogpt.core.trees import File, Tree
from pytest_autogpt.evolution.skills import blocks
from pytest_autogpt.evolution.skills.format import Skill

_BOM = "\ufeff".encode()
_PROMOTED_BLOCK = re.compile(BLOCK.encode(), re.DOTALL)


def bound(skill: Skill, tree: Tree) -> Skill:
    """Return a cut with the text that its part has in `tree`."""
    original = _text_of(skill.part, tree)
    if len(skill.body.encode()) >= len(original):
        raise SkillError(f"It is no shorter than {skill.part}. A cut must shorten its part.")
    return replace(skill, files=skill.files | {ORIGINAL_FILE: File(original + b"\n")})


def install(tree: Tree, skill: Skill) -> Tree:
    pattern = _as_whole_lines(_original(skill))
    path = split_name(skill.part)[0]
    matches = []
    if path in tree and _is_instructions(path):
        matches = list(pattern.finditer(tree[path].data))
    if len(matches) != 1 or _is_in_a_block(tree[path].data, matches[0].start()):
        raise SkillError(
            f"{skill.part} does not have the text that `{skill.name}` replaces, or has it twice. "
            "If the part has changed, bring the cut up to date and take it again with `autogpt skills add`."
        )
    start, end = matches[0].span()
    return tree | {path: _replaced(tree[path], start, end, blocks.block_of(skill))}


def uninstall(tree: Tree, skill: Skill) -> Tree:
    restored = {}
    for path, file in tree.items():
        if blocks.has_marker(file.data, skill.name):
            start, end = blocks.find_block(file.data, skill, path).span("block")
            restored[path] = _replaced(file, start, end, _original(skill))
    return tree | restored


def _as_whole_lines(text: bytes) -> re.Pattern[bytes]:
    """Return a pattern that matches `text` from the start of a line to the end of one, with any line ends."""
    lines = rb"\r?\n".join(map(re.escape, text.split(b"\n")))
    return re.compile(rb"(?:^|(?<=\A%s))%s(?=\r?\n|\Z)" % (_BOM, lines), re.MULTILINE)


def _text_of(part: str, tree: Tree) -> bytes:
    """Return a part's text, up to the first block that a promotion has put in it."""
    path, title = split_name(part)
    if path not in tree or not _is_instructions(path) or b"\0" in tree[path].data:
        raise SkillError(f"There is no file of instructions `{path}` to cut. A skill is tested by taking it out.")
    data = blocks.unified(tree[path].data).removeprefix(_BOM)
    lines = data.splitlines(keepends=True)
    if title is None:
        span = range(markdown.main_sections(data)[0].lines.start, len(lines))
    elif sections := markdown.sections_named(data, [title]):
        span = sections[0].lines
    else:
        raise SkillError(f"{path} has no section `{title}` to cut. Name one by its heading.")
    section = b"".join(lines[span.start : span.stop])
    text = section.partition(b"<!-- autogpt:")[0].strip(b"\n")
    offset = sum(map(len, lines[: span.start]))
    if not text.strip() or _is_in_a_block(data, offset):
        raise SkillError(f"{part} has no text of the project's own. Edit or roll back the skill that wrote it.")
    return text


def _is_instructions(path: str) -> bool:
    """Settings and hook scripts are agent files too, but a marked block would break them."""
    is_prose = path.lower().endswith((".md", ".mdx", ".mdc", ".markdown", ".rst", ".adoc", ".txt"))
    return names.is_instruction_file(path) or (is_prose and not names.skill_of(path))


def _original(skill: Skill) -> bytes:
    original = blocks.unified(skill.files.get(ORIGINAL_FILE, File(b"")).data).strip(b"\n")
    if not original:
        raise SkillError(
            f"`{skill.name}` lacks its {ORIGINAL_FILE}. Take it with `autogpt skills add`, which writes that."
        )
    return original


def _is_in_a_block(data: bytes, position: int) -> bool:
    return any(block.start() <= position < block.end() for block in _PROMOTED_BLOCK.finditer(data))


def _replaced(file: File, start: int, end: int, text: bytes) -> File:
    text = blocks.with_line_ends_of(file.data[start : end + 2], text)
    return replace(file, data=file.data[:start] + text + file.data[end:])
