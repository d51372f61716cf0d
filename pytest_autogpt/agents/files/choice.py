"""Choosing a snapshot's agent files: the commit's, today's or none; less some parts; then an overlay."""

import hashlib
import posixpath
import re
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field, replace

from pytest_autogpt.agents.files import markdown, names
from pytest_autogpt.agents.files.discovery import Found, Links, discover, layered
from pytest_autogpt.agents.files.imports import follow_imports, may_import, target_of
from pytest_autogpt.core.keys import digest
from pytest_autogpt.core.records import AgentFilesMode
from pytest_autogpt.core.trees import File, Tree, folders_of, overlaid

_SECTION = re.compile(r"(.*?(?:\.\w+|README)|[^/#]+/[^#]*)#(?!/)(.*)", re.DOTALL)
_FOR_PEOPLE_TOO = re.compile(r"(^|/)(README|CONTRIBUTING|LICEN[CS]E|SECURITY|CODE_OF_CONDUCT)[^/]*$", re.IGNORECASE)


@dataclass(frozen=True, kw_only=True)
class AgentFiles:
    """The files that a variant gives its agent."""

    mode: AgentFilesMode = "history"
    current: Found = field(default_factory=Found)
    without: tuple[str, ...] = ()
    overlay: Tree = field(default_factory=dict)
    parts_left_out: tuple[str, ...] = ()
    """What an audit takes out, after the overlay. The files that such a part imports are parts too, and stay."""

    def fingerprint(self) -> str:
        """Return a key for the content that is added, wherever it was read from."""
        return content_key(self.given({}))

    def words(self) -> tuple[str, ...]:
        texts = (file.text for file in self.given({}).values() if b"\0" not in file.data)
        return tuple(sorted({word for text in texts for word in re.findall(r"[^\W\d]\w{2,60}", text)}))

    def given(self, project: Mapping[str, File], own: Collection[str] = ()) -> Tree:
        """Return the agent files and overlay that a snapshot of `project` gets. The paths in `own` stay its own."""
        found = discover(project) if self.mode == "history" else self.current
        data = {*filter(names.is_agent_file, project)}.difference(names.agent_paths(project))
        files = {path: file for path, file in found.files.items() if path not in own and path not in data}
        files = overlaid(files, _linked_answers(files, found.links, project, own))
        overlay, links = found.links.copies_of(self.overlay) | self.overlay, self.links(found)

        def is_file(path: str) -> bool:
            return path in found.imported or path in overlay or path in project or "." in posixpath.basename(path)

        files = overlaid(leave_out(files, self.without, found.links), overlay)
        files = leave_out(files, self.parts_left_out, links, keeps_import_of=is_file)
        return {path: links.as_copy(path, file, is_file) for path, file in files.items()}

    def links(self, found: Found) -> Links:
        """Return the links that the overlay has not replaced."""
        return Links({link: target for link, target in found.links.targets.items() if link not in self.overlay})

    def applied_to(self, tree: Tree, own: Collection[str] = ()) -> Tree:
        given, then = self.given(tree, own), discover(tree)
        named = {path for path in names.agent_paths(tree) if path not in own}
        left_out = (*self.without, *self.parts_left_out)
        documents = {
            path
            for path in {*then.files, *self.current.files} & tree.keys()
            if not names.is_agent_file(path) and path not in own
            if self.mode == "none" or any(is_named(name, path) for name in left_out)
        }
        documents -= follow_imports(given, layered(given, tree)).files.keys() if documents else set()
        gone = named | {path for path in documents if not _is_for_people_too(path, tree, then)}
        return overlaid({path: file for path, file in tree.items() if path not in gone}, given)


def content_key(files: Tree) -> str:
    content = {path: [file.mode, hashlib.sha256(file.data).hexdigest()] for path, file in files.items()}
    return digest(content) if content else ""


def is_named(name: str, path: str) -> bool:
    """Return whether `name` is `path`, a folder above it, or the name of its skill."""
    return name == path or name in folders_of(path) or f"/skills/{name}/" in path


def split_name(name: str) -> tuple[str, str | None]:
    """Return a part's path, and its section's title if it has one. A folder's name may have a # too."""
    found = _SECTION.fullmatch(name)
    return (found[1], found[2]) if found else (name, None)


def leave_out(
    files: Tree, left_out: Collection[str], links: Links, keeps_import_of: Callable[[str], bool] | None = None
) -> Tree:
    """Return `files` less the files, folders, skills and ``FILE#Heading`` sections named, also where links lead.

    What those import still arrives if `keeps_import_of` says so, through files that are left with nothing but imports.
    """
    keeps_imports, sections = keeps_import_of is not None, list(map(split_name, left_out))

    def is_left_out(path: str) -> bool:
        return any(is_named(name, each) for name in left_out for each in links.chain(path))

    def arrives(target: str, above: tuple[str, ...] = ()) -> bool:
        """Return whether an import of `target` still brings anything."""
        if not is_left_out(target):
            return bool(keeps_import_of and keeps_import_of(target))
        further = markdown.imports(files[target].data) if keeps_imports and _can_import(target, files) else ()
        targets = {target_of(links.real(target), each) for each in further} - {*above, target}
        return any(arrives(each, (*above, target)) for each in targets)

    def trimmed(path: str, file: File) -> File | None:
        real, data = links.real(path), file.data
        titles = [title for name, title in sections if title is not None and links.real(name) == real]

        def stays(each: markdown.Import) -> bool:
            return arrives(target_of(real, each))

        def unless_left_out(each: markdown.Import) -> str:
            # An import of an agent file that is gone does nothing. A file of the project's would still be there.
            target = target_of(real, each)
            is_cut = is_left_out(target) and not arrives(target) and not names.is_agent_file(target)
            return "" if is_cut else f"@{each.written}"

        if is_left_out(path):
            if not arrives(path) and not (keeps_imports and _hides_another(path, files)):
                return None
            data = markdown.without_sections(data, markdown.main_sections(data), stays)
        elif titles:
            data = markdown.without_sections(data, markdown.sections_named(data, titles), stays)
        data = markdown.with_imports(data, unless_left_out) if _can_import(path, files) else data
        # Claude Code takes an empty CLAUDE.md for none, and loads AGENTS.md in its place.
        return replace(file, data=b"#\n" if data != file.data and not data.strip() else data)

    return {path: kept for path, file in files.items() if (kept := trimmed(path, file))} if left_out else files


def _linked_answers(
    files: Tree, links: Links, project: Mapping[str, File], own: Collection[str]
) -> dict[str, File | None]:
    """Return the task's own version of each file that a link takes from its code, where today's could be the answer."""
    areas = {path.partition("/")[0] if "/" in path else "" for path in own}

    def is_code(path: str) -> bool:
        area = path.partition("/")[0] if "/" in path else ""
        return path in own or (area in areas and not names.is_agent_file(path) and not names.is_document(path))

    return {path: project.get(real) for path in files if (real := links.real(path)) != path and is_code(real)}


def _can_import(path: str, files: Tree) -> bool:
    return path in files and (may_import(path) or (names.is_document(path) and not names.skill_of(path)))


def _hides_another(path: str, files: Tree) -> bool:
    """Return whether an agent might load AGENTS.md if this file were gone."""
    fallback = posixpath.join(names.home_of(path), "AGENTS.md")
    return names.is_instruction_file(path) and path != fallback and fallback in files


def _is_for_people_too(path: str, tree: Tree, found: Found) -> bool:
    """Return whether the project would have an imported document even without agents: its other files name it."""
    name = posixpath.basename(path).encode(errors="replace")
    others = (file for other, file in tree.items() if other not in found.files or _FOR_PEOPLE_TOO.search(other))
    return bool(_FOR_PEOPLE_TOO.search(path)) or any(name in file.data for file in others)
