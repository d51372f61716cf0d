"""A throwaway environment for one snapshot, on top of a shared one.

It sees the shared environment's packages, less every copy of the project: an installed or editable
one holds the answer. Whatever is installed in it stays in it.
"""

import glob
import os
import re
import shlex
from collections.abc import Collection, Iterator, Mapping, Sequence
from pathlib import Path

from pytest_autogpt.core.trees import folders_of
from pytest_autogpt.runtime.interpreter import Interpreter, console_scripts
from pytest_autogpt.runtime.python.roots import module_names
from pytest_autogpt.runtime.python.uv import uv_binary

# A script for both sh and Python, because a #! line cannot hold a long path or a space.
_SCRIPT = """\
#!/bin/sh
'''exec' {python} "$0" "$@"
' '''
import sys
from {module} import {name}
sys.exit({call}())
"""
_ENTRY_POINT = re.compile(r"(?P<module>[\w.]+)\s*:\s*(?P<call>(?P<name>\w+)[\w.]*)")


class ThinEnvironment:
    """A virtual environment with the project from one snapshot, and all else from a shared one."""

    def __init__(self, folder: Path, base: Interpreter) -> None:
        self.base = base
        self.prefix = folder / "venv"
        self.site = self.prefix / "lib" / base.lib_name / "site-packages"
        self.shared: list[Path] = []
        """The shared environment's package folders that this one imports from."""
        self.packages: list[Path] = []
        """The same folders, less the project."""
        self.project_copies: list[Path] = []
        """The installed copies of the project that were left out, as `Interpreter.on_disk` has them."""
        self.edited: set[str] = set()
        """The modules that the real fix changes."""
        # Outside the prefix, so that pip never takes the shared packages for its own to remove.
        self._views = folder / "shared"

    def create(
        self,
        *,
        code: Path,
        repository: Path,
        paths: Collection[str],
        roots: Sequence[str],
        changed: Collection[str],
    ) -> None:
        """Create the environment on disk.

        `paths` are the project's files, before and after the real fix. `changed` are those that
        the fix changed.
        """
        self._create_empty()
        self._add_scripts(self.base.scripts)

        folders = {"", *(folder for path in paths for folder in folders_of(path))}
        tracked = {repository / folder: folder for folder in folders}
        roots = list(roots)
        for entry in map(Path, self.base.paths):
            if entry in tracked:
                roots.append(tracked[entry])
            else:
                self.shared.append(entry)

        owned = module_names(paths, roots)
        edited = self.edited = module_names(changed, roots)
        import_paths = [code / root for root in roots]
        start_up_lines: list[str] = []
        for number, entry in enumerate(self.shared):
            self.packages.append(self._view(entry, self._views / str(number), owned, edited))
            start_up_lines += _start_up_lines(self.base.on_disk(entry), repository, edited)
        self._write_pth_file([*import_paths, *self.packages], start_up_lines)

    def needs(self, checkouts: Collection[Path], changed: Collection[str]) -> list[Path]:
        """Return what it reads outside its own folder. No part of any checkout of the project is among that."""
        endings = [Path(*Path(path).parts[start:]) for path in changed for start in range(path.count("/") + 1)]
        others = []
        for folder in map(Path.resolve, self.base.editable_projects):
            has_the_code = any((folder / ending).exists() for ending in endings)
            if not has_the_code and not any(map(folder.is_relative_to, checkouts)):
                others.append(folder)
        if not self.base.outline:
            others += self.shared
        return [*map(Path, self.base.needs), *others, Path(uv_binary())]

    def variables(self, env: Mapping[str, str]) -> dict[str, str]:
        """Return the variables that activate it, given the others."""
        path = [str(self.prefix / "bin")]
        if self.base.is_virtual:
            path.append(f"{self.base.prefix}/bin")
        path.append(env.get("PATH", os.defpath))
        return {"VIRTUAL_ENV": str(self.prefix), "PATH": os.pathsep.join(path)}

    def add_project_scripts(self) -> None:
        self._add_scripts(console_scripts([str(self.site)]))

    def _create_empty(self) -> None:
        self.site.mkdir(parents=True)
        (self.prefix / "bin").mkdir()
        (self.prefix / "pyvenv.cfg").write_text(
            f"home = {os.path.dirname(self.base.binary)}\n"
            "include-system-site-packages = false\n"
            f"version = {self.base.version}\n"
        )
        for name in {"python", "python3", self.base.lib_name}:
            (self.prefix / "bin" / name).symlink_to(self.base.binary)
        # Where there is no pip, the next one on PATH would install into some other Python.
        for name in ("pip", "pip3"):
            self.write_script(name, f'#!/bin/sh\nexec {shlex.quote(uv_binary())} pip "$@"\n')

    def _write_pth_file(self, import_paths: list[Path], start_up_lines: list[str]) -> None:
        paths = list(dict.fromkeys(map(str, import_paths)))
        # Python reads this file in the locale's encoding, so the paths go in as ASCII literals.
        lines = [f"import sys; sys.path.extend({paths!a})", *dict.fromkeys(start_up_lines)]
        (self.site / "zz_snapshot.pth").write_text("\n".join(lines) + "\n")

    def _view(self, real: Path, view: Path, owned: set[str], edited: set[str], prefix: str = "") -> Path:
        """Return `real` if it holds nothing of the project's, or else a folder of links to the rest."""
        owned_here = [module.removeprefix(prefix) for module in owned if module.startswith(prefix)]
        owned_stems = {module.partition("/")[0] for module in owned_here}
        links = {}
        is_pruned = False
        listed = self.base.on_disk(real)
        for name in os.listdir(listed):
            child = real / name
            stem = name.partition(".")[0]
            if stem not in owned_stems or name.endswith(("-info", ".libs", ".pth")):
                links[name] = child
                continue
            module = prefix + stem
            if module in owned or (_is_package(listed / name) and _is_above(module, edited)):
                # The seal hides these. A namesake, such as a stray `tests` package, need not be.
                if module in edited or _is_above(module, edited):
                    self.project_copies.append(listed / name)
                    self.project_copies += listed.glob(f"__pycache__/{glob.escape(stem)}.*.pyc")
                is_pruned = True
            elif (listed / name).is_dir() and not _is_package(listed / name):
                # A namespace that the project shares with its dependencies.
                links[name] = self._view(child, view / name, owned, edited, module + "/")
                if links[name] != child:
                    is_pruned = True
            else:
                links[name] = child
        if not is_pruned:
            return real
        view.mkdir(parents=True, exist_ok=True)
        for name, target in links.items():
            if target != view / name:
                (view / name).symlink_to(target)
        return view

    def _add_scripts(self, scripts: Mapping[str, str]) -> None:
        """Write console scripts that start this Python, as the shared one can import the answer."""
        python = shlex.quote(str(self.prefix / "bin/python"))
        for name, target in scripts.items():
            entry_point = _ENTRY_POINT.match(target)
            if entry_point and "/" not in name and not (self.prefix / "bin" / name).is_symlink():
                self.write_script(name, _SCRIPT.format(python=python, **entry_point.groupdict()))

    def write_script(self, name: str, text: str) -> None:
        """Add a program. A link in its place, which set-up may have made, is not followed."""
        script = self.prefix / "bin" / name
        script.unlink(missing_ok=True)
        script.write_text(text)
        script.chmod(0o755)


def _is_package(folder: Path) -> bool:
    return (folder / "__init__.py").exists()


def _is_above(module: str, others: set[str]) -> bool:
    return any(other.startswith(module + "/") for other in others)


def _start_up_lines(site: Path, repository: Path, edited: set[str]) -> Iterator[str]:
    """Yield the code in a folder's .pth files, less the finders of the project's editable installs."""
    if not site.name.endswith("-packages"):
        return
    for file in sorted(site.glob("*.pth")):
        for line in file.read_text(errors="replace").splitlines():
            if not line.startswith(("import ", "import\t")) or "addsitedir" in line:
                continue
            code = line + _code_imported_by(line, site)
            is_editable = "editable" in file.name or "editable" in code
            finds_the_project = is_editable and _names_a_package_of(code, edited)
            if not finds_the_project and str(repository) not in code:
                yield line


def _code_imported_by(line: str, site: Path) -> str:
    module = re.split(r"[\s;,]+", line)[1]
    file = site / f"{module}.py"
    if not file.exists():
        return ""
    return file.read_text(errors="replace")


def _names_a_package_of(code: str, modules: set[str]) -> bool:
    """Return whether `code` has a string that names the top package of one of `modules`."""
    for package in {module.partition("/")[0] for module in modules}:
        for quote in ("'", '"'):
            if f"{quote}{package}{quote}" in code or f"{quote}{package}." in code:
                return True
    return False
