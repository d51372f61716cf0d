"""Choosing a snapshot's agent files.

They are the commit's, today's or none. Some parts may be left out, and an overlay goes on top.
"""

import hashlib
import posixpath
import re
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Mapping
from dataclasses import dataclass, field, replace

from pytest_autogpt.agents.add_ons import plugins, scripts, settings
from pytest_autogpt.agents.add_ons.finding import add_ons_in
from pytest_autogpt.agents.add_ons.settings import CLAUDE_SETTINGS
from pytest_autogpt.agents.files import markdown, names
from pytest_autogpt.agents.files.discovery import DiscoveredFiles, Links, discover, files_of_add_ons, layered
from pytest_autogpt.agents.files.imports import follow_imports, may_import, target_of
from pytest_autogpt.core.keys import digest
from pytest_autogpt.core.records import AgentFilesMode
from pytest_autogpt.core.trees import File, Tree, folders_of, overlaid

_SECTION = re.compile(r"(.*?(?:\.\w+|README)|[^/#]+/[^#]*)#(?!/)(.*)", re.DOTALL)
_FOR_PEOPLE_TOO = re.compile(
    r"(^|/)(README|CONTRIBUTING|LICEN[CS]E|SECURITY|CODE_OF_CONDUCT)[^/]*$",
    re.IGNORECASE,
)
_WORD = re.compile(r"[^\W\d]\w{2,60}")


@dataclass(frozen=True, kw_only=True)
class AgentFiles:
    """The files that a variant gives its agent."""

    mode: AgentFilesMode = "history"
    current: DiscoveredFiles = field(default_factory=DiscoveredFiles)
    without: tuple[str, ...] = ()
    overlay: Tree = field(default_factory=dict)
    parts_left_out: tuple[str, ...] = ()
    """What an audit takes out, after the overlay. What these import are parts too, and stay."""
    installed_plugins: dict[str, Tree] = field(default_factory=dict)
    """The user's copies of plugins, by id. A snapshot gets those that its settings enable."""

    def fingerprint(self) -> str:
        """Return a key for the content that is added, wherever it was read from."""
        return content_key(self.given({}))

    def words(self) -> tuple[str, ...]:
        words: set[str] = set()
        for file in self.given({}).values():
            if b"\0" not in file.data:
                words.update(_WORD.findall(file.text))
        return tuple(sorted(words))

    def given(self, project: Mapping[str, File], own: Collection[str] = ()) -> Tree:
        """Return the agent files and the overlay that a snapshot of `project` gets.

        The paths in `own` stay the project's own.
        """
        chosen = self.current
        if self.mode == "history":
            chosen = discover(project)
        project_data = set(filter(names.is_agent_file, project)) - set(names.agent_paths(project))
        not_to_choose = project_data.union(own)
        files = {path: file for path, file in chosen.files.items() if path not in not_to_choose}
        files = overlaid(files, _linked_answers(files, chosen.links, project, own))
        files = overlaid(files, {path: project.get(path) for path in _add_ons_code_near(chosen.files, own)})
        overlay = chosen.links.copies_of(self.overlay) | self.overlay
        links = self.links(chosen)
        imported = set(chosen.imported)

        def is_file(path: str) -> bool:
            if path in imported or path in overlay or path in project:
                return True
            return "." in posixpath.basename(path)

        files = leave_out(files, self.without, chosen.links)
        files = overlaid(files, _with_add_ons_of(files, overlay))
        files = leave_out(files, self.parts_left_out, links, keeps_import_of=is_file)
        if self.without or self.parts_left_out or overlay:
            unused = files_of_add_ons(chosen.files, {}) - files_of_add_ons(files, project) - imported - overlay.keys()
            files = {path: file for path, file in files.items() if path not in unused or names.is_agent_file(path)}
        files |= self._copies_of(plugins.enabled_in(settings.read(CLAUDE_SETTINGS, files.get(CLAUDE_SETTINGS))))
        return {path: links.as_copy(path, file, is_file) for path, file in files.items()}

    def from_today(self) -> Tree:
        """Return all that a snapshot may get which is newer than its task, and so could hold the answer."""
        if self.mode == "history":
            return self._copies_of(self.installed_plugins) | self.given({})
        return self.given({})

    def _copies_of(self, plugin_ids: Iterable[str]) -> Tree:
        copies = {}
        for plugin in plugin_ids:
            for path, file in self.installed_plugins.get(plugin, {}).items():
                copies[f"{plugins.INSTALLED}/{plugin}/{path}"] = file
        return copies

    def links(self, chosen: DiscoveredFiles) -> Links:
        """Return the links that the overlay has not replaced."""
        targets = chosen.links.targets
        return Links({link: targets[link] for link in targets if link not in self.overlay})

    def applied_to(self, tree: Tree, own: Collection[str] = ()) -> Tree:
        given = self.given(tree, own)
        gone = set(names.agent_paths(tree)).difference(own)
        gone |= self._documents_to_remove(tree, given, own)
        rest = {path: file for path, file in tree.items() if path not in gone}
        return overlaid(rest, given)

    def _documents_to_remove(self, tree: Tree, given: Tree, own: Collection[str]) -> set[str]:
        """Return the imported documents that go with the agent files which are taken out."""
        in_tree = discover(tree)
        left_out = {*self.without, *self.parts_left_out}
        documents = set()
        # The project may use an add-on's script itself, and without the add-on it does nothing.
        of_add_ons = files_of_add_ons(in_tree.files, {}) | files_of_add_ons(self.current.files, {})
        for path in {*in_tree.files, *self.current.files} - of_add_ons:
            if path not in tree or path in own or names.is_agent_file(path):
                continue
            if self.mode == "none" or not left_out.isdisjoint(_names_of(path)):
                documents.add(path)
        if documents:
            still_imported = follow_imports(given, layered(given, tree)).files
            documents.difference_update(still_imported)
        return {path for path in documents if not _is_for_people_too(path, tree, in_tree)}


def _with_add_ons_of(files: Tree, overlay: Tree) -> Tree:
    """Return the overlay, in whose settings the project's add-ons stay. Else to try one server would drop the rest."""
    in_both = [path for path in overlay if path in files and settings.is_settings(path)]
    return overlay | {path: settings.added_to(path, files[path], overlay[path]) for path in in_both}


def content_key(files: Tree) -> str:
    if not files:
        return ""
    content = {}
    for path, file in files.items():
        content[path] = [file.mode, hashlib.sha256(file.data).hexdigest()]
    return digest(content)


def is_named(name: str, path: str) -> bool:
    """Return whether `name` is `path`, a folder above it, or the name of its skill."""
    return name in _names_of(path)


def names_reaching(paths: Iterable[str], links: Links) -> set[str]:
    """Return every name that would leave out one of `paths`, or a file that it links to."""
    reaching = set()
    for path in paths:
        for step in links.chain(path):
            reaching |= _names_of(step)
    return reaching


def split_name(name: str) -> tuple[str, str | None]:
    """Return a part's path, and its section's title if it has one. A folder may have a # too."""
    section = _SECTION.fullmatch(name)
    if not section:
        return name, None
    return section[1], section[2]


def leave_out(
    files: Tree,
    left_out: Collection[str],
    links: Links,
    keeps_import_of: Callable[[str], bool] | None = None,
) -> Tree:
    """Return `files` less the files, folders, skills, ``FILE#Heading`` sections and add-ons named.

    They also go from where links lead. What they import still arrives if `keeps_import_of` says
    so, through files that are left with nothing but imports.
    """
    if not left_out:
        return files
    trimmer = _Trimmer(files, left_out, links, keeps_import_of)
    kept = {}
    for path in files:
        if file := trimmer.what_is_left_of(path):
            kept[path] = file
    return kept


class _Trimmer:
    """Does the work of `leave_out`, one file at a time."""

    def __init__(
        self,
        files: Tree,
        left_out: Collection[str],
        links: Links,
        keeps_import_of: Callable[[str], bool] | None,
    ) -> None:
        self._files = files
        self._left_out = set(left_out)
        self._links = links
        self._keeps_import_of = keeps_import_of
        self._titles: dict[str, list[str]] = defaultdict(list)
        for name in left_out:
            path, title = split_name(name)
            if title is not None:
                self._titles[links.real(path)].append(title)

    def what_is_left_of(self, path: str) -> File | None:
        file = self._files[path]
        data = file.data
        real = self._links.real(path)

        def stays(mention: markdown.Import) -> bool:
            return self._arrives(target_of(real, mention))

        def unless_left_out(mention: markdown.Import) -> str:
            # An import of an agent file that is gone does nothing. But a file of the project's
            # would still be there.
            target = target_of(real, mention)
            if self._is_left_out(target) and not names.is_agent_file(target) and not stays(mention):
                return ""
            return f"@{mention.written}"

        if self._is_left_out(path):
            holds_a_place = self._keeps_import_of and _hides_another(path, self._files)
            if not holds_a_place and not self._arrives(path):
                return None
            data = markdown.without_sections(data, markdown.main_sections(data), stays)
        elif settings.is_settings(path):
            return settings.without_entries(path, file, self._titles.get(real, ()))
        elif titles := self._titles.get(real):
            data = markdown.without_sections(data, markdown.sections_named(data, titles), stays)
        if _can_import(path, self._files):
            data = markdown.with_imports(data, unless_left_out)
        # Claude Code takes an empty CLAUDE.md for none, and loads AGENTS.md in its place.
        if data != file.data and not data.strip():
            data = b"#\n"
        return replace(file, data=data)

    def _is_left_out(self, path: str) -> bool:
        return not self._left_out.isdisjoint(names_reaching([path], self._links))

    def _arrives(self, target: str) -> bool:
        """Return whether an import of `target` still brings anything."""
        if not self._keeps_import_of:
            return False
        waiting = [target]
        seen = {target}
        while waiting:
            path = waiting.pop()
            if not self._is_left_out(path):
                if self._keeps_import_of(path):
                    return True
            elif _can_import(path, self._files):
                real = self._links.real(path)
                mentions = markdown.imports(self._files[path].data)
                further = {target_of(real, mention) for mention in mentions} - seen
                seen |= further
                waiting += further
        return False


def _names_of(path: str) -> set[str]:
    """Return `path`, the folders above it, and those folders as named from a skills folder."""
    path_names = {path, *folders_of(path)}
    below_skills = path
    while "/skills/" in below_skills:
        below_skills = below_skills.partition("/skills/")[2]
        path_names.update(folders_of(below_skills))
        below_skills = f"/{below_skills}"
    return path_names


def _linked_answers(
    files: Tree,
    links: Links,
    project: Mapping[str, File],
    own: Collection[str],
) -> dict[str, File | None]:
    """Return the task's own version of each file that a link takes from its code.

    Today's version could be the answer.
    """
    own_top_folders = set(map(_top_folder, own))

    def is_code(path: str) -> bool:
        if path in own:
            return True
        if names.is_agent_file(path) or names.is_document(path):
            return False
        return _top_folder(path) in own_top_folders

    versions = {}
    for path in files:
        real = links.real(path)
        if real != path and is_code(real):
            versions[path] = project.get(real)
    return versions


def _add_ons_code_near(files: Tree, own: Collection[str]) -> set[str]:
    """Return the files of add-ons that belong with the code that a task changes, so that today's could be the answer.

    Those are a plugin whose folder the fix touches, and a module in the same top folder as one of the fix's files.
    """
    touched = {folder for path in own for folder in folders_of(path)}
    add_ons = []
    if touched:
        add_ons = add_ons_in(files)
    near = set()
    for add_on in add_ons:
        for path in scripts.files_of([add_on], files):
            if names.is_agent_file(path):
                continue
            if add_on.folder and path.startswith(f"{add_on.folder}/"):
                is_near = add_on.folder in touched
            else:
                is_near = _top_folder(path) in touched and not path.endswith("sh")
            if is_near:
                near.add(path)
    return near


def _top_folder(path: str) -> str:
    return next(folders_of(path), "")


def _can_import(path: str, files: Tree) -> bool:
    if path not in files:
        return False
    return may_import(path) or (names.is_document(path) and not names.skill_of(path))


def _hides_another(path: str, files: Tree) -> bool:
    """Return whether an agent might load AGENTS.md if this file were gone."""
    fallback = posixpath.join(names.home_of(path), "AGENTS.md")
    return names.is_instruction_file(path) and path != fallback and fallback in files


def _is_for_people_too(path: str, tree: Tree, in_tree: DiscoveredFiles) -> bool:
    """Return whether the project would have an imported document even without agents.

    It would if the document is a README or the like, or if another of its files names it.
    """
    if _FOR_PEOPLE_TOO.search(path):
        return True
    name = posixpath.basename(path).encode(errors="replace")
    for other, file in tree.items():
        is_for_people = other not in in_tree.files or _FOR_PEOPLE_TOO.search(other)
        if is_for_people and name in file.data:
            return True
    return False
