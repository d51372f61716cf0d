"""Putting back the real fix's version of everything that decides a test's result."""

import re
import shlex
import sys
from collections.abc import Collection, Sequence

from pytest_autogpt.core.config import Bench
from pytest_autogpt.core.trees import SYMLINK, File, Tree, follow, overlaid
from pytest_autogpt.runners import settings
from pytest_autogpt.runners.command import RECORDER_MODULE
from pytest_autogpt.tasks.layout import Layout, is_sample

_PYTHON = r"conftest(\..*|/.*)?|\.?pytest\.(ini|toml)|\.coveragerc|[^/]*\.pth|[^/]*\.(dist|egg)-info/.*|[^/]*\.egg/.*"
_NODE = (
    r"(vitest|vite|jest|babel)\.(config|workspace|projects|setup)\.[^/]*|setup-?[tT]ests\.[^/]*|\.babelrc[^/]*"
    r"|\.mocharc[^/]*|\.npmrc|\.?pnpmfile\.c?js|node_modules(/.*)?|package-lock\.json|pnpm-lock\.yaml|yarn\.lock"
)
_GO = r"go\.(mod|sum|work|work\.sum)|vendor/.*"
_CARGO = r"\.cargo(/.*)?|rust-toolchain(\.toml)?"
_IMPORTABLE = re.compile(r"(\w+)(/.*\.(py|so)|\.py|\..*so)?", re.DOTALL)
_RUNNER_FILES = {"pytest": _PYTHON, "vitest": _NODE, "jest": _NODE, "go": _GO, "cargo": _CARGO}
_RUNNER_MODULES = {
    *("pytest", "_pytest", "py", "pluggy", "iniconfig", "packaging", "pygments", "tomli", "exceptiongroup"),
    *("sitecustomize", "usercustomize", "coverage", "xdist", "execnet", RECORDER_MODULE),
    *sys.stdlib_module_names,
}


class Protection:
    """Knows which paths of one task are not the agent's to change."""

    def __init__(
        self,
        *,
        bench: Bench,
        layout: Layout,
        before: Tree,
        fixed: Tree,
        roots: Sequence[str],
        imported: Collection[str] = (),
        plugin_files: Collection[str] = (),
    ) -> None:
        self._layout, self._before, self._fixed = layout, before, fixed
        runner_files = _RUNNER_FILES.get(bench.runner, "|".join([_PYTHON, _NODE]))
        self._runner_files = re.compile(rf"(^|/)({runner_files})$")
        self._prefixes = {"", *(f"{root}/" for root in roots if root)}
        own = {name for path in before.keys() | fixed.keys() for name in self._top_level_names(path)}
        self._foreign_modules = {*_RUNNER_MODULES, *imported} - own | {"sitecustomize", "usercustomize"}
        if bench.runner in ("vitest", "jest", "go", "cargo"):
            self._foreign_modules = set()
        # What the tests load by name. If the real fix changed such a file, it is the thing to be fixed.
        named = {*plugin_files, *_named_by(bench, fixed), *self._link_targets()}
        self._helpers = {path for path in named if path in fixed and before.get(path) == fixed[path]}
        self._helpers |= {path for path in _named_by(bench, fixed) if layout.role(path) == "other"}
        self._helpers |= self._samples_read_by_tests()

    def covers(self, path: str) -> bool:
        return (
            self._layout.role(path) == "test"
            or path in self._helpers
            or bool(self._runner_files.search(path))
            or not self._foreign_modules.isdisjoint(self._top_level_names(path))
        )

    def restore(self, tree: Tree) -> Tree:
        """Done on the tree, before anything is written, so no link of the agent's is ever followed."""
        real: dict[str, File | None] = {}
        for path in tree.keys() | self._fixed.keys():
            if self.covers(path):
                real[path] = self._fixed.get(path)
            elif settings.is_shared(path):
                versions = (each.get(path) for each in (tree, self._fixed, self._before))
                real[path] = settings.with_runner_settings(path, *versions)
        restored = overlaid(tree, real)
        # A new link out of the snapshot could lead to the user's checkout, which holds the answer.
        for path, file in list(restored.items()):
            is_new = file not in (self._before.get(path), self._fixed.get(path))
            if file.mode == SYMLINK and is_new and follow(restored, path) is None:
                del restored[path]
        return restored

    def tampered(self, shown: Tree, patched: Tree, restored: Tree) -> list[str]:
        """The paths that an agent changed and that `restore` did not leave its way."""
        return sorted(
            path
            for path in shown.keys() | patched.keys()
            if patched.get(path) not in (shown.get(path), restored.get(path))
            # With hidden tests, the settings that were put back may be ones that the agent never saw.
            and (
                not settings.is_shared(path)
                or self.covers(path)
                or settings.with_runner_settings(path, patched.get(path), shown.get(path), None) != patched.get(path)
            )
        )

    def _top_level_names(self, path: str) -> set[str]:
        """What importing could find this file as."""
        inside = (path.removeprefix(prefix) for prefix in self._prefixes if path.startswith(prefix))
        return {found[1] for name in inside if (found := _IMPORTABLE.fullmatch(name))}

    def _samples_read_by_tests(self) -> set[str]:
        """An example that the real fix wrote and its tests read is test data: nobody could guess it."""
        changed = [path for path, file in self._fixed.items() if self._before.get(path) != file]
        tests = " ".join(self._fixed[path].text for path in changed if self._layout.role(path) == "test")
        return {
            path
            for path in changed
            if is_sample(path) and self._layout.role(path) == "other" and re.search(_mention(path), tests)
        }

    def _link_targets(self) -> list[str]:
        links = [path for path, file in self._fixed.items() if file.mode == SYMLINK]
        targets = [follow(self._fixed, path) for path in links if self._layout.role(path) == "test"]
        return [target for target in targets if target and self._layout.role(target) == "other"]


def _mention(path: str) -> str:
    """Its name, or its top folder as a path or a module."""
    folder, name = re.escape(path.partition("/")[0]), re.escape(path.rpartition("/")[2])
    return rf"""\b{name}\b|["'/]{folder}["'/]|\b(from|import) {folder}\b"""


def _named_by(bench: Bench, tree: Tree) -> set[str]:
    """Scripts and settings that the test command, or a JavaScript runner's config, names."""
    try:
        words = [word.rpartition("=")[2] for word in shlex.split(bench.test_cmd)]
    except ValueError:
        words = []
    words += ["Makefile"] if "make" in words else []
    for path, file in tree.items():
        if re.fullmatch(r"(vitest|vite|jest)\.config\.\w+|package\.json", path):
            for listed in re.findall(r"(?:setupFiles\w*|globalSetup)\W*:\s*(\[[^\]]*\]|\S+)", file.text):
                words += re.findall(r"""["'](?:<rootDir>/)?([^"']+)["']""", listed)
    return {word.removeprefix("./") for word in words} & tree.keys()
