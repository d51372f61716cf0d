"""The new HOME of a snapshot's sealed commands: settings without logins, and warm caches."""

import os
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path

from pytest_autogpt.core.files import remove_path
from pytest_autogpt.runtime import indexes
from pytest_autogpt.runtime.copies import Packages, as_go_spells
from pytest_autogpt.runtime.protocol import Access, Care, Home, Purpose
from pytest_autogpt.runtime.seal import caches
from pytest_autogpt.runtime.seal.caches import Cache

_GIT_SETTINGS = "[user]\n\tname = pytest-autogpt\n\temail = autogpt@example.invalid\n"
_VERSION_FILES = (".tool-versions", ".python-version")
_DEFAULT_GO_PROXY = "https://proxy.golang.org,direct"


class SealedHome:
    """A `Home`, as a command of one purpose gets it. `store` is our cache for its project."""

    def __init__(self, home: Home, purpose: Purpose, care: Care, store: Path) -> None:
        self._home = home
        self._purpose = purpose
        self._store = store
        self._caches = caches.caches_used_by(home.tree)
        self._may_add = home.is_trusted and purpose != "preset"
        self._shared_go_modules = store / "go-modules"
        self._go_modules = self._shared_go_modules
        if care == "repeat" and not home.is_trusted:
            self._go_modules = home.caches / "go-modules"

    def prepare(self, named_by_user: Sequence[Path]) -> None:
        """Fill it before its first command. Later, a command may have put a link there."""
        if not self._home.folder.exists():
            self._fill(named_by_user)
        if self._purpose == "preset":
            # Set-up may have downloaded them.
            for cache in filter(self._is_shown, self._caches):
                for path in self._own_releases(cache, self._mirror_of(cache)):
                    if path.parent.resolve() == path.parent:
                        remove_path(path)

    def access(self) -> Access:
        access = Access(writable=(self._home.folder,))
        for cache in filter(self._is_shown, self._caches):
            sources = self._sources_of(cache)
            releases = [path for source in sources for path in self._own_releases(cache, source)]
            access = access.plus(readable=sources, hidden=releases)
            if not cache.home:
                access = access.plus(writable=[self._mirror_of(cache)])
        if self._has_go:
            access = self._with_go_modules(access)
        return access

    def variables(self, inherited: dict[str, str]) -> dict[str, str]:
        """Return what is to be added to a command's variables."""
        folder = self._home.folder
        # Java finds neither folder by its variable. Maven's downloads follow Java's proxy only if they are told to.
        java = [f'"-Duser.home={folder}"', "-Daether.connector.http.useSystemProperties=true"]
        if "TMPDIR" in inherited:
            java.append(f'"-Djava.io.tmpdir={inherited["TMPDIR"]}"')
        java.append(inherited.get("JAVA_TOOL_OPTIONS", ""))
        variables = {"HOME": inherited.get("HOME", str(folder)), "JAVA_TOOL_OPTIONS": " ".join(java).strip()}
        # In a new HOME these look for an update at every start, which would be taken for a need of the index.
        variables |= {"npm_config_update_notifier": "false", "PIP_DISABLE_PIP_VERSION_CHECK": "1"}
        for cache in filter(self._is_shown, self._caches):
            if not cache.home and cache.variable not in inherited:
                variables[cache.variable] = str(self._mirror_of(cache))
        if self._has_go:
            variables |= self._go_variables(indexes.go_settings() | inherited)
        return variables

    def keep_downloads(self) -> None:
        """Add to our cache what a command has downloaded, unless it may have run what an agent wrote."""
        if not self._may_add:
            return
        for cache in filter(self._is_shown, self._caches):
            mirrored = self._mirror_of(cache)
            caches.keep_additions(cache, mirrored, self._sources_of(cache), self._left_out(cache, mirrored))

    def _fill(self, named_by_user: Sequence[Path]) -> None:
        folder = self._home.folder
        folder.mkdir()
        files = {".gitconfig": _GIT_SETTINGS, **indexes.settings_without_logins()}
        for name in _VERSION_FILES:
            if (Path.home() / name).is_file():
                files[name] = (Path.home() / name).read_text(errors="replace")
        for name, text in files.items():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            (folder / name).write_text(text)
        for cache in self._caches:
            target = self._mirror_of(cache)
            target.mkdir(parents=True)
            if cache.is_for_tests or self._purpose == "setup":
                for source in self._sources_of(cache):
                    caches.mirror(cache, source, target, self._left_out(cache, source))
        if self._has_go:
            self._shared_go_modules.mkdir(parents=True, exist_ok=True)
            _link_private_modules(self._go_modules)
        # Last and innermost first, so that nothing is written through one of these.
        for path in sorted(named_by_user, reverse=True):
            if Path.home() in path.parents and path.exists():
                place = folder / path.relative_to(Path.home())
                remove_path(place)
                place.parent.mkdir(parents=True, exist_ok=True)
                place.symlink_to(path)

    def _is_shown(self, cache: Cache) -> bool:
        if cache.home or self._purpose == "setup":
            return True
        return cache.is_for_tests and self._purpose == "tests"

    def _mirror_of(self, cache: Cache) -> Path:
        if cache.home:
            return self._home.folder / cache.home
        return self._home.caches / cache.name

    def _sources_of(self, cache: Cache) -> list[Path]:
        if cache.home:
            return [self._store / cache.name, cache.of_the_user()]
        return [self._store / cache.name]

    def _own_releases(self, cache: Cache, root: Path) -> list[Path]:
        return [path for glob in cache.own(self._packages) for path in root.glob(glob)]

    def _left_out(self, cache: Cache, root: Path) -> set[str]:
        return {path.relative_to(root).as_posix() for path in self._own_releases(cache, root)}

    @cached_property
    def _packages(self) -> Packages:
        return Packages(self._home.tree)

    @cached_property
    def _has_go(self) -> bool:
        return any(path.endswith((".go", "go.mod")) for path in self._home.tree)

    def _with_go_modules(self, access: Access) -> Access:
        """Go compiles a module again if its path is new, so snapshots share one folder. Few may write to it."""
        ours = self._shared_go_modules
        access = access.plus(readable=[ours])
        if self._may_add or self._go_modules != ours:
            access = access.plus(writable=[self._go_modules])
        if self._purpose != "preset":
            return access.plus(readable=[_users_go_downloads()])
        releases: list[Path] = []
        for module in self._packages.go_modules:
            for glob in (
                f"{module}@*",
                f"{module}/v[0-9]*",
                f"cache/download/{module}/@v",
                f"cache/download/{module}/v[0-9]*",
            ):
                releases += ours.glob(glob)
        return access.plus(hidden=releases)

    def _go_variables(self, given: dict[str, str]) -> dict[str, str]:
        variables = {name: value for name, value in given.items() if name.startswith("GO")}
        variables["GOMODCACHE"] = str(self._go_modules)
        variables["GOFLAGS"] = f"-modcacherw {given.get('GOFLAGS', '')}".strip()
        # Each cache serves as a proxy, before any that is on the network.
        local = []
        if self._go_modules != self._shared_go_modules:
            local.append(self._shared_go_modules / "cache/download")
        if self._purpose != "preset":
            local.append(_users_go_downloads())
        proxies = [folder.as_uri() for folder in local if folder.is_dir()]
        variables["GOPROXY"] = ",".join([*proxies, given.get("GOPROXY") or _DEFAULT_GO_PROXY])
        return variables


def _link_private_modules(modules: Path) -> None:
    """Go asks no proxy for a private module, and the seal has no login for its host. So it is put in the cache."""
    downloads = _users_go_downloads()
    (modules / "cache/download").mkdir(parents=True, exist_ok=True)
    patterns = os.environ.get("GOPRIVATE") or indexes.go_settings().get("GOPRIVATE", "")
    for pattern in filter(None, patterns.split(",")):
        for folder in downloads.glob(as_go_spells(pattern.strip(" /"))):
            target = modules / "cache/download" / folder.relative_to(downloads)
            target.mkdir(parents=True, exist_ok=True)
            caches.mirror(Cache(name="go", manifests=(), changing=r"(.*/)?list"), folder, target, ())


def _users_go_downloads() -> Path:
    first = os.environ.get("GOPATH", "").partition(os.pathsep)[0] or Path.home() / "go"
    return Path(os.environ.get("GOMODCACHE") or Path(first, "pkg/mod"), "cache/download").absolute()
