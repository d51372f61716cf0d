"""Finding what must be taken out of an image: every copy of the project, since a later commit holds a task's answer.

A file is the project's if it has the content that some commit had. One such file gives away the copy around it, which
goes whole, with whatever was built there. What was built and then installed elsewhere is found by `builds`. Taking out
too much can only make a task invalid. Too little is a leak.
"""

import posixpath
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import starmap

from packaging.utils import canonicalize_name

from pytest_autogpt.core.trees import folders_of
from pytest_autogpt.runtime.container.baked_secrets import Span
from pytest_autogpt.runtime.container.builds import Builds
from pytest_autogpt.runtime.container.contents import Contents
from pytest_autogpt.runtime.container.history import History
from pytest_autogpt.runtime.container.inventory import SHARED, Inventory, is_source
from pytest_autogpt.runtime.installs import is_manifest

_SAYS_NOTHING = re.compile(
    r"(^|/)(__init__|__main__|setup|conftest|manage|versioneer|_version|wsgi|asgi)\.py$|(^|/)[\w.-]*entrypoint\w*\.sh$"
    r"|^(\.[^/]+|docker|ci)/"
)
"""Files that many projects have alike, and those that are there to make the image."""
_BESIDE_A_CHECKOUT = (".git", ".autogpt", "build", "dist", "target", "__pycache__", ".pytest_cache", ".mypy_cache")
INDEX_LOGINS = (
    *(".netrc", ".npmrc", ".yarnrc.yml", ".pip/pip.conf", ".config/pip/pip.conf", ".config/uv/uv.toml"),
    *(".m2/settings.xml", ".cargo/config.toml", ".cargo/credentials.toml", ".gem/credentials"),
)
"""The files of a home folder that log in to package indexes. Installs get the user's, and an image loses its own."""
_OTHER_LOGINS = (
    *(".ssh", ".aws", ".azure", ".docker", ".gnupg", ".kube", ".config/gh", ".config/gcloud", ".pypirc", ".yarnrc"),
    *(
        ".pgpass",
        ".my.cnf",
        ".git-credentials",
        ".gitconfig",
        ".config/git",
        ".config/pypoetry/auth.toml",
        ".cargo/credentials",
        ".condarc",
    ),
    *(".m2/settings-security.xml", ".gradle/gradle.properties", ".composer/auth.json", ".bundle/config"),
)
_IN_A_HOME = "|".join(map(re.escape, (*INDEX_LOGINS, *_OTHER_LOGINS)))
_LOGINS = re.compile(rf"((root|home/[^/]+)/({_IN_A_HOME})|etc/pip\.conf)(?=/|$)")
_INSTALLED_INSIDE = re.compile(r"(.*)/(pyvenv\.cfg|conda-meta/history)|(.*?/node_modules)/.*")
_NODE_PACKAGE = re.compile(r".*/node_modules/(@[^/]+/)?[^/]+(?=/)")
_BUILD_CACHE = re.compile(
    r".*/(node_modules/\.(cache|vite\w*)|\.ccache|\.?cache/(go-build|s?ccache|bazel)"
    r"|\.next/cache|caches/build-cache-\d+)(?=/)"
)
_DISTRIBUTION = re.compile(r"(.*)/([^/-]+)(-[^/]*)?\.(dist|egg)-info(?=/|$)")
_BYTECODE = re.compile(r"(?:__pycache__/)?([^/.]+)(\.[\w-]+)*\.pyc$")
_INNER_OR_KOTLIN = re.compile(r"(Kt)?(\$[^/]*)?\.class$")
_LEAST_IN_A_CHECKOUT = 5
"""How many files that are not code show a checkout, for languages that we do not know."""


@dataclass(frozen=True, kw_only=True)
class Answers:
    """Paths are as in an `Inventory`. Where they nest, the innermost decides."""

    copies: list[str]
    kept: list[str]
    """The environments inside those, which hold the project's dependencies."""
    descriptions: list[str]
    """The metadata of the project's packages. It loses its long text, which often ends with the changelog."""
    logins: list[str]
    secrets: dict[str, list[Span]]
    """What is blanked in the files that stay."""

    def removes(self, path: str) -> bool:
        while path:
            if path in self._decisions:
                return self._decisions[path]
            path = posixpath.dirname(path)
        return False

    @cached_property
    def _decisions(self) -> dict[str, bool]:
        return dict.fromkeys([*self.copies, *self.logins], True) | dict.fromkeys(self.kept, False)


def find_answers(inventory: Inventory, history: History, builds: Builds, contents: Contents) -> Answers:
    return _Search(inventory, history).answers(builds, contents)


class _Search:
    def __init__(self, inventory: Inventory, history: History) -> None:
        self._inventory = inventory
        self._history = history
        self._names: dict[str, set[str]] = defaultdict(set)
        """What lies directly in each of the image's folders."""
        for path in inventory.files:
            for place in (*folders_of(path), path):
                self._names[posixpath.dirname(place)].add(posixpath.basename(place))
        self._project_names: dict[str, set[str]] = defaultdict(set)
        """What has ever lain directly in each of the project's."""
        self._classes = set()
        for path in {path for paths in history.paths.values() for path in paths}:
            for place in (*folders_of(path), path):
                self._project_names[posixpath.dirname(place)].add(posixpath.basename(place))
            if source := re.search(r"(?:^|/)src/(?:\w+/(?:java|kotlin|scala)/)?(.+/\w+)\.(?:java|kt|scala)$", path):
                self._classes.add(f"{source[1]}.class")
        self._distributions = {match[0]: match for match in map(_DISTRIBUTION.match, inventory.files) if match}
        self._libraries = {match[1] for match in self._distributions.values() if match[4] == "dist"}
        self._libraries |= {folder for folder in self._names if re.search(r"/(site|dist)-packages$", folder)}

    def answers(self, builds: Builds, contents: Contents) -> Answers:
        inventory = self._inventory
        copies = {*self._copies_by_content(), *self._archives(), *self._repositories()}
        copies |= {folder for folder, name in inventory.npm_packages.items() if name in self._history.npm_packages}
        copies.update(filter(self._is_workspace, inventory.npm_packages))
        copies.update(filter(self._is_own_class, inventory.files))
        descriptions = []
        for folder, library in self._own_distributions(copies):
            copies.update(self._modules_in(library), self._scripts_beside(library))
            copies.update(inventory.programs.intersection(inventory.records.get(folder, ())))
            for name in self._names.get(folder, ()):
                if name in ("METADATA", "PKG-INFO"):
                    descriptions.append(f"{folder}/{name}")
                elif name not in ("entry_points.txt", "top_level.txt"):
                    copies.add(f"{folder}/{name}")
        copies = {copy for copy in copies if not SHARED.fullmatch(copy)}
        kept = set()
        for match in filter(None, map(_INSTALLED_INSIDE.fullmatch, inventory.files)):
            folder = match[1] or match[3]
            if folder and folder not in copies and not copies.isdisjoint(folders_of(folder)):
                kept.add(folder)
        of_source = Answers(
            copies=sorted(copies),
            kept=sorted(kept),
            descriptions=sorted(descriptions),
            logins=sorted({login[0] for login in map(_LOGINS.match, inventory.files) if login}),
            secrets=contents.secrets,
        )
        copies.update(self._with_other_forms({*contents.builds, *builds.by_name(of_source.removes)}))
        if copies:
            copies.update(cache[0] for cache in map(_BUILD_CACHE.match, inventory.files) if cache)
            targets = [folder for folder, names in self._names.items() if ".rustc_info.json" in names]
            copies.update(folder for folder in targets if not SHARED.fullmatch(folder))
        return replace(of_source, copies=sorted(copy for copy in copies if self._is_outermost(copy, copies, kept)))

    def _with_other_forms(self, builds: set[str]) -> Iterator[str]:
        """Yield each build with its hard links, and with its source map and compressed forms, which lie beside it."""
        for link, target in self._inventory.hard_links.items():
            if link in builds or target in builds:
                yield from (link, target)
        for path in builds:
            folder, name = posixpath.split(path)
            for other in self._names[folder]:
                if f"{other}.".startswith(f"{name}."):
                    yield posixpath.join(folder, other)

    def _is_outermost(self, copy: str, copies: set[str], kept: set[str]) -> bool:
        around = [folder for folder in folders_of(copy) if folder in copies or folder in kept]
        return not around or around[-1] in kept

    def _copies_by_content(self) -> Iterator[str]:
        checkouts: dict[str, list[str]] = defaultdict(list)
        for path, blob in self._inventory.files.items():
            for original in self._history.paths.get(blob, ()):
                if self._says_nothing(original, path) or is_manifest(original):
                    continue
                library = self._library_of(path)
                if workspace := self._installed_workspace(path):
                    yield workspace
                elif library is None and _ends_with(path, original):
                    checkouts[path.removesuffix(original).rstrip("/")].append(original)
                elif is_source(original) and is_source(path):
                    yield from self._around(path, original, library)
                elif is_source(original) and posixpath.dirname(path).endswith("bin"):
                    yield path
            yield from self._without_source(path)
        for top, originals in checkouts.items():
            if any(map(is_source, originals)) or len(originals) >= _LEAST_IN_A_CHECKOUT:
                yield from self._checkout(top, originals)

    def _says_nothing(self, original: str, path: str) -> bool:
        """A small package has all its code in ``__init__.py``, which tells where its folder has the package's name."""
        package, name = ("", *path.split("/"))[-2:]
        if name == "__init__.py" and package in self._history.modules and _ends_with(original, f"{package}/{name}"):
            return False
        return bool(_SAYS_NOTHING.search(original))

    def _installed_workspace(self, path: str) -> str | None:
        """Return the package in node_modules that holds a file, if one of the project's has its name."""
        package = _NODE_PACKAGE.match(path)
        if package and self._inventory.npm_packages.get(package[0]) in self._history.npm_workspaces:
            return package[0]
        return None

    def _scripts_beside(self, library: str) -> Iterator[str]:
        """An installer rewrites a script's first line, so it is known by its name."""
        folder = posixpath.join(library.rpartition("/lib")[0], "bin")
        for name in self._names.get(folder, set()) & (self._project_names["bin"] | self._project_names["scripts"]):
            yield f"{folder}/{name}"

    def _checkout(self, top: str, originals: Iterable[str]) -> Iterator[str]:
        if not SHARED.fullmatch(top):
            yield top
            return
        for original in originals:
            places = [posixpath.join(top, place) for place in (*folders_of(original), original)]
            yield next(place for place in places if not SHARED.fullmatch(place) or place == places[-1])
        for name in self._names[top]:
            path = posixpath.join(top, name)
            is_environment = name == "node_modules" or f"{path}/pyvenv.cfg" in self._inventory.files
            is_built = self._history.ignored.match_file(f"{name}/") and not is_environment
            if is_built or name in self._project_names[""] or name in _BESIDE_A_CHECKOUT:
                yield path

    def _around(self, path: str, original: str, library: str | None) -> Iterator[str]:
        """Yield the copy that holds a file which is not at its own path: an installed package, or a copied folder."""
        if library is not None:
            module = path.removeprefix(f"{library}/")
            if _ends_with(original, module) and ("/" in module or posixpath.dirname(original) in ("", "src")):
                yield from self._package_of(module, library)
                return
        folder = posixpath.dirname(path)
        code = set(filter(is_source, self._names[folder]))
        own = code & self._project_names[posixpath.dirname(original)]
        # Otherwise the project has borrowed this file, as from the standard library.
        if 2 * len(own) < len(code) or folder == library or "/node_modules/" in path:
            return
        if SHARED.fullmatch(folder):
            for name in own:
                yield from self._with_compiled(posixpath.join(folder, name))
            return
        # With `COPY src/ /app`, the folders above belong to the copy too, while they hold nothing else.
        source = posixpath.dirname(original)
        while library is None and source:
            above = posixpath.dirname(folder)
            source = posixpath.dirname(source)
            if SHARED.fullmatch(above) or self._names[above] - self._project_names[source] - {"__pycache__"}:
                break
            folder = above
        yield folder

    def _package_of(self, module: str, library: str) -> Iterator[str]:
        """A namespace is shared with other packages, so only a folder with an ``__init__.py`` goes whole."""
        for folder in folders_of(module):
            if "__init__.py" in self._names.get(f"{library}/{folder}", ()):
                yield f"{library}/{folder}"
                return
        yield from self._with_compiled(f"{library}/{module}")

    def _with_compiled(self, path: str) -> Iterator[str]:
        folder, name = posixpath.split(path)
        start = name.partition(".")[0] + "."
        for place in (folder, posixpath.join(folder, "__pycache__")):
            yield from (posixpath.join(place, other) for other in self._names.get(place, ()) if other.startswith(start))

    def _without_source(self, path: str) -> Iterator[str]:
        """Yield bytecode that has a module's whole name, and no source to be known by."""
        source = _BYTECODE.sub(r"\1", path)
        if source != path and f"{source}.py" not in self._inventory.files:
            parts = source.split("/")
            if any("/".join(parts[start:]) in self._history.modules for start in range(len(parts) - 1)):
                yield path

    def _own_distributions(self, copies: set[str]) -> list[tuple[str, str]]:
        """Return the metadata folder of each of the project's packages, and the library that holds it."""
        own = []
        for folder, match in self._distributions.items():
            library = match[1]
            name = match[2]
            is_named = canonicalize_name(name) in self._history.python_packages
            if library in self._libraries and (is_named or f"{library}/{name.lower()}" in copies):
                own.append((folder, library))
        return own

    def _modules_in(self, library: str) -> Iterator[str]:
        for module in self._history.modules:
            if "__init__.py" in self._names.get(f"{library}/{module}", ()):
                yield f"{library}/{module}"
            else:
                yield from self._with_compiled(f"{library}/{module}")

    def _archives(self) -> Iterator[str]:
        for path, members in self._inventory.archives.items():
            if any(starmap(self._is_packed_source, members.items())) or any(map(self._is_own_class, members)):
                yield path

    def _is_own_class(self, path: str) -> bool:
        if not path.endswith(".class"):
            return False
        parts = _INNER_OR_KOTLIN.sub(".class", path).split("/")
        return any("/".join(parts[start:]) in self._classes for start in range(len(parts)))

    def _is_workspace(self, folder: str) -> bool:
        """A private package is known by its package.json, since a stranger's may have its name."""
        originals = self._history.paths.get(self._inventory.files[f"{folder}/package.json"], ())
        return bool(originals) and self._inventory.npm_packages[folder] in self._history.npm_workspaces

    def _is_packed_source(self, name: str, blob: str) -> bool:
        for original in self._history.paths.get(blob, ()):
            is_in_place = _ends_with(name, original) or _ends_with(original, "/".join(name.split("/")[-2:]))
            if is_in_place and not self._says_nothing(original, name):
                return True
        return False

    def _repositories(self) -> Iterator[str]:
        for folder, objects in self._inventory.repositories.items():
            originals = [original for name in objects for original in self._history.paths.get(name, ())]
            if any(is_source(original) and not self._says_nothing(original, original) for original in originals):
                yield folder

    def _library_of(self, path: str) -> str | None:
        return next((folder for folder in reversed(list(folders_of(path))) if folder in self._libraries), None)


def _ends_with(path: str, ending: str) -> bool:
    return f"/{path}".endswith(f"/{ending}")
