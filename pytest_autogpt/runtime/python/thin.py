"""A throwaway environment for one snapshot, on top of a shared one.

It sees the shared environment's packages, less every copy of the project: an installed or editable one
holds the answer. Whatever is installed in it stays in it.
"""

import os
import re
import shlex
from collections.abc import Collection, Iterator, Mapping, Sequence
from pathlib import Path

from pytest_autogpt.core.trees import folders_of
from pytest_autogpt.runtime.python.interpreter import Interpreter, console_scripts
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


class ThinEnvironment:
    """A virtual environment that imports the project from one snapshot, and all else from a shared environment."""

    def __init__(self, folder: Path, base: Interpreter) -> None:
        self.base = base
        self.prefix = folder / "venv"
        self.site = self.prefix / "lib" / base.lib_name / "site-packages"
        self.shared: list[Path] = []
        """The shared environment's package folders that this one imports from."""
        self.project_copies: list[Path] = []
        """The installed copies of the project that were left out."""
        # Outside the prefix, so that pip never takes the shared packages for its own to remove.
        self._views = folder / "shared"

    def create(
        self, *, code: Path, repository: Path, paths: Collection[str], roots: Sequence[str], changed: Collection[str]
    ) -> None:
        """Create the environment on disk.

        `paths` are the project's files, before and after the real fix. `changed` are those that the fix changed.
        """
        self.site.mkdir(parents=True)
        (self.prefix / "bin").mkdir()
        (self.prefix / "pyvenv.cfg").write_text(
            f"home = {os.path.dirname(self.base.binary)}\ninclude-system-site-packages = false\n"
            f"version = {self.base.version}\n"
        )
        for name in {"python", "python3", self.base.lib_name}:
            (self.prefix / "bin" / name).symlink_to(self.base.binary)
        # Where there is no pip, the next one on PATH would install into some other Python.
        for name in ("pip", "pip3"):
            self._write_script(name, f'#!/bin/sh\nexec {shlex.quote(uv_binary())} pip "$@"\n')
        self._add_scripts(self.base.scripts)

        folders = {"", *(folder for path in paths for folder in folders_of(path))}
        tracked = {repository / folder: folder for folder in folders}
        roots = list(roots)
        for entry in map(Path, self.base.paths):
            if entry in tracked:
                roots.append(tracked[entry])
            else:
                self.shared.append(entry)
        owned, edited = module_names(paths, roots), module_names(changed, roots)
        lines = [str(code / root) for root in roots]
        lines += [str(self._view(entry, self._views / str(n), owned, edited)) for n, entry in enumerate(self.shared)]
        lines += [line for entry in self.shared for line in _start_up_lines(entry, repository, edited)]
        self._write_paths(lines)

    def variables(self, env: Mapping[str, str]) -> dict[str, str]:
        path = [str(self.prefix / "bin")]
        if Path(self.base.prefix, "pyvenv.cfg").exists():
            path.append(f"{self.base.prefix}/bin")
        return {**env, "VIRTUAL_ENV": str(self.prefix), "PATH": os.pathsep.join([*path, env.get("PATH", os.defpath)])}

    def add_project_scripts(self) -> None:
        self._add_scripts(console_scripts([str(self.site)]))

    def _write_paths(self, lines: list[str]) -> None:
        # Python reads this file in the locale's encoding, so the paths go in as ASCII literals.
        paths = [line for line in dict.fromkeys(lines) if not line.startswith("import")]
        hooks = [line for line in dict.fromkeys(lines) if line.startswith("import")]
        text = "\n".join([f"import sys; sys.path.extend({paths!a})", *hooks, ""])
        (self.site / "zz_snapshot.pth").write_text(text)

    def _view(self, real: Path, view: Path, owned: set[str], edited: set[str], prefix: str = "") -> Path:
        """Return `real` if it holds nothing of the project's, or else a folder of links to its other contents."""
        links, pruned = {}, False
        tops = {name.removeprefix(prefix).partition("/")[0] for name in owned if name.startswith(prefix)}
        for name in os.listdir(real):
            child, module = real / name, prefix + name.partition(".")[0]
            if name.partition(".")[0] not in tops or name.endswith(("-info", ".libs", ".pth")):
                links[name] = child
            elif module in owned or ((child / "__init__.py").exists() and _is_above(module, edited)):
                # A sandbox hides these. A namesake, such as a stray `tests` package, need not be.
                if module in edited or _is_above(module, edited):
                    self.project_copies.append(child)
                pruned = True
            elif child.is_dir() and not (child / "__init__.py").exists():
                # A namespace that the project shares with its dependencies.
                links[name] = self._view(child, view / name, owned, edited, module + "/")
                pruned |= links[name] != child
            else:
                links[name] = child
        if not pruned:
            return real
        view.mkdir(parents=True, exist_ok=True)
        for name, target in links.items():
            if target != view / name:
                (view / name).symlink_to(target)
        return view

    def _add_scripts(self, scripts: Mapping[str, str]) -> None:
        """Write console scripts that start this Python. The shared environment's Python can import the answer."""
        python = shlex.quote(str(self.prefix / "bin/python"))
        for script, target in scripts.items():
            found = re.match(r"([\w.]+)\s*:\s*((\w+)[\w.]*)", target)
            if found and "/" not in script and not (self.prefix / "bin" / script).is_symlink():
                self._write_script(script, _SCRIPT.format(python=python, module=found[1], call=found[2], name=found[3]))

    def _write_script(self, name: str, text: str) -> None:
        script = self.prefix / "bin" / name
        script.write_text(text)
        script.chmod(0o755)


def _is_above(module: str, others: set[str]) -> bool:
    return any(other.startswith(module + "/") for other in others)


def _start_up_lines(site: Path, repository: Path, edited: set[str]) -> Iterator[str]:
    """Yield the lines of code in a folder's .pth files, except the finders of the project's editable installs."""
    if not site.name.endswith("-packages"):
        return
    signs = [f"{quote}{name.partition('/')[0]}{end}" for name in edited for quote in "'\"" for end in (quote, ".")]
    for file in sorted(site.glob("*.pth")):
        for line in file.read_text(errors="replace").splitlines():
            if not line.startswith(("import ", "import\t")) or "addsitedir" in line:
                continue
            finder = site / (re.split(r"[\s;,]+", line)[1] + ".py")
            code = line + (finder.read_text(errors="replace") if finder.exists() else "")
            ours = "editable" in f"{file.name} {code}" and any(sign in code for sign in signs)
            if not ours and str(repository) not in code:
                yield line
