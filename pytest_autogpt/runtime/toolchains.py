"""What of this machine a sealed command may read: the system, and the toolchains that the user's variables lead to."""

import contextlib
import os
import stat
import sys
from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import cache
from pathlib import Path

SYSTEM = [
    *("/usr", "/bin", "/sbin", "/lib", "/lib32", "/lib64", "/libx32", "/etc", "/opt", "/sys"),
    *("/nix/store", "/snap", "/run/current-system", "/home/linuxbrew/.linuxbrew"),
    *("/var/cache/fontconfig", "/var/lib/ca-certificates", "/var/lib/gems", "/var/lib/dpkg"),
]
if sys.platform == "darwin":
    SYSTEM = [
        *("/usr", "/bin", "/sbin", "/etc", "/opt", "/nix/store", "/System/Library", "/System/Cryptexes"),
        *("/System/Volumes/Preboot/Cryptexes", "/Library/Apple", "/Library/Developer", "/Library/Frameworks"),
        *("/Library/Java", "/Library/Preferences", "/Applications/Xcode.app", "/var/db/dyld", "/var/db/timezone"),
        *("/var/select", "/Library/Application Support/ClaudeCode"),
    ]

MANAGERS = {
    "ASDF_DATA_DIR": ".asdf",
    "MISE_DATA_DIR": ".local/share/mise",
    "PYENV_ROOT": ".pyenv",
    "RBENV_ROOT": ".rbenv",
    "RUSTUP_HOME": ".rustup",
    "UV_PYTHON_INSTALL_DIR": ".local/share/uv/python",
    "VOLTA_HOME": ".volta",
    "PLAYWRIGHT_BROWSERS_PATH": ".cache/ms-playwright",
}
"""The folders of version managers, which find them by HOME unless the variable is set."""

CERTIFICATES = (
    "SSL_CERT_FILE",
    "SSL_CERT_DIR",
    "REQUESTS_CA_BUNDLE",
    "CURL_CA_BUNDLE",
    "NODE_EXTRA_CA_CERTS",
    "PIP_CERT",
)
PLACES = (
    *("JAVA_HOME", "GOROOT", "CONDA_PREFIX", "MAVEN_HOME", "GRADLE_HOME", "SDKROOT", "DEVELOPER_DIR"),
    *("LD_LIBRARY_PATH", "LIBRARY_PATH", "CPATH", "PKG_CONFIG_PATH", "PIP_FIND_LINKS", "UV_FIND_LINKS"),
    *CERTIFICATES,
)
"""The variables that name a toolchain, libraries or certificates."""

_PROGRAM_FOLDERS = ("bin", "sbin", "shims", "condabin")
_SIGNS_OF_AN_INSTALLATION = ("pkg/tool", "pyvenv.cfg", "conda-meta", "release", "installs", "versions")
_PARTS_OF_ANY_OTHER = ("lib", "lib64", "libexec", "include", "share", "conf", "boot", "init.d", "jre")
_OF_CONDA = ("pkgs", "etc/conda", "conda-meta/state", "envs/*/etc/conda", "envs/*/conda-meta/state")
"""Its cache of every package, and where it keeps an environment's secrets."""
_SETTINGS_WITH_LOGINS = (
    "pip.conf",
    "etc/npmrc",
    "etc/pip.conf",
    "npmrc",
    "conf/settings.xml",
    "settings.xml",
    "maven/settings.xml",
)
_DEEPEST_PRIVATE_FILE = 3


@dataclass(frozen=True)
class Toolchains:
    readable: tuple[Path, ...]
    hidden: tuple[Path, ...]
    variables: Mapping[str, str]
    """Those that lead to a version manager's folder."""


def find_toolchains(variables: Mapping[str, str], repository: Path) -> Toolchains:
    managers = {}
    for name, usual in MANAGERS.items():
        folder = Path(variables.get(name) or Path.home() / usual)
        if folder.is_absolute() and folder.is_dir():
            managers[name] = str(folder)
    places = [Path(folder) for folder in managers.values()]
    for name in PLACES:
        places += _paths_in(variables.get(name, ""))
    for folder in _paths_in(variables.get("PATH", "")):
        places += _needed_by_programs_in(folder)

    # The project's own scripts and builds hold the answer.
    own = [
        place for place in dict.fromkeys(places) if is_narrow(place) and not place.resolve().is_relative_to(repository)
    ]
    hidden = [*_private_files_of_the_system(), *logins_in([Path("/etc"), Path("/usr"), Path("/usr/local")])]
    return Toolchains((*map(Path, SYSTEM), *own), (*hidden, *beside_toolchains(own)), managers)


def needed_by_program(program: Path) -> Iterator[Path]:
    """Yield a program and the installation that it belongs to."""
    yield program
    real = program.resolve()
    packages = [folder for folder in real.parents if folder.name == "node_modules"]
    if packages:
        yield packages[-1]
    else:
        yield from _installation_of(real.parent)


def is_narrow(folder: Path) -> bool:
    """Return whether a folder can be shown whole. The home folder and those that every program uses cannot."""
    return os.path.realpath(folder) not in _wide_folders(os.path.expanduser("~"))


@cache
def _wide_folders(home: str) -> frozenset[str]:
    shared = (home, f"{home}/.local/share", f"{home}/.config", "/tmp", "/var/tmp")
    places = [Path(place).resolve() for place in shared]
    return frozenset(str(folder) for place in places for folder in (place, *place.parents))


def beside_toolchains(folders: Collection[Path]) -> Iterator[Path]:
    """Yield the settings and logins at the top of toolchains' folders, such as ``.condarc`` or ``.env``."""
    for folder in folders:
        holds_only_code = folder.name.endswith(("-packages", "node_modules", *_PROGRAM_FOLDERS))
        if folder.is_dir() and not holds_only_code and not is_of_the_system(folder):
            yield from (path for path in folder.glob(".*") if not (path.is_symlink() or path in folders))
            yield from logins_in([folder])
        if (folder / "conda-meta").is_dir():
            yield from (path for glob in _OF_CONDA for path in folder.glob(glob))


def logins_in(prefixes: Iterable[Path]) -> Iterator[Path]:
    """Yield the package managers' settings that may hold a login. The new HOME has them without it."""
    for prefix in prefixes:
        for file in (prefix / name for name in _SETTINGS_WITH_LOGINS):
            with contextlib.suppress(OSError):
                if _has_login(file):
                    yield file


def _has_login(file: Path) -> bool:
    text = file.read_text(errors="replace")
    if file.suffix == ".xml":
        # Maven's own file has examples in comments.
        return any("<password>" in part.rpartition("-->")[2] for part in text.split("<!--"))
    return "@" in text or "_auth" in text or "_password" in text


def _paths_in(value: str) -> list[Path]:
    return [Path(entry) for entry in value.split(os.pathsep) if os.path.isabs(entry) and os.path.exists(entry)]


def is_of_the_system(path: Path) -> bool:
    return f"{os.path.realpath(path)}/".startswith(tuple(f"{folder}/" for folder in SYSTEM))


def _needed_by_programs_in(folder: Path) -> Iterator[Path]:
    yield folder
    yield from _installation_of(folder.resolve())
    if is_of_the_system(folder) and "local" not in folder.parts:
        return
    with contextlib.suppress(OSError):
        for entry in list(os.scandir(folder)):
            if entry.is_symlink() and entry.is_file() and Path(entry.path).resolve().parent != folder.resolve():
                yield from needed_by_program(Path(entry.path))
                # A virtual environment's Python is a link too, which leads on to another installation.
                yield from _installation_of((folder / os.readlink(entry.path)).parent.resolve())


def _installation_of(programs: Path) -> Iterator[Path]:
    prefix = programs.parent
    if programs.name == ".bin" and prefix.name == "node_modules":
        yield prefix
    elif programs.name in _PROGRAM_FOLDERS:
        if not is_narrow(prefix):
            yield from (programs, prefix / "lib")
        elif any((prefix / sign).exists() for sign in _SIGNS_OF_AN_INSTALLATION):
            yield prefix
        elif (prefix / "lib").is_dir() or (prefix / "libexec").is_dir():
            yield from (programs, *(prefix / part for part in _PARTS_OF_ANY_OTHER))
        base = (programs / "python").resolve().parent
        if (prefix / "pyvenv.cfg").exists() and base != programs:
            yield from _installation_of(base)


@cache
def _private_files_of_the_system() -> tuple[Path, ...]:
    """Return what this user may read in /etc and others may not. For root, that is passwords and the machine's keys."""
    private = []
    folders = [Path("/etc")]
    for folder in folders:
        with contextlib.suppress(OSError):
            for entry in list(os.scandir(folder)):
                mode = entry.stat(follow_symlinks=False).st_mode
                if not mode & stat.S_IROTH:
                    if os.access(entry.path, os.R_OK):
                        private.append(Path(entry.path))
                elif stat.S_ISDIR(mode) and len(folder.parts) <= _DEEPEST_PRIVATE_FILE:
                    folders.append(Path(entry.path))
    return tuple(private)
