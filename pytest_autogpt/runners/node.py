"""What the JavaScript runners share: their files, their report format, and how a project is installed."""

import json
import re
from collections.abc import Iterator, Mapping
from functools import partial
from pathlib import Path
from typing import Any

from pytest_autogpt.core.serialization import json_lines
from pytest_autogpt.core.trees import Tree
from pytest_autogpt.runners import settings
from pytest_autogpt.runners.base import TestRunner, starts_program
from pytest_autogpt.runners.node_scripts import start_of
from pytest_autogpt.runners.results import OUTPUT_LIMIT, Results

_SCRIPT = r"\.[cm]?[jt]sx?"
_PACKAGE_JSON: settings.Keys = tuple(
    (key,) for key in ("jest", "vitest", "babel", "mocha", "scripts", "devDependencies", "overrides", "pnpm")
)
_STACK_FRAME_OR_COLOUR = re.compile(r"\n\s+at .*|\x1b\[[\d;]*m")
_CONFIG_FILE = re.compile(r"(vitest|vite|jest)\.config\.\w+|package\.json")
_SETUP_FILES = re.compile(r"(?:setupFiles\w*|globalSetup)\W*:\s*(\[[^\]]*\]|\S+)")
_QUOTED_PATH = re.compile(r"""["'](?:<rootDir>/)?([^"']+)["']""")
# Histories change package managers, so each commit picks by the lock file that it has. pnpm 10 reads no old one.
_INSTALL = """\
if [ -f pnpm-lock.yaml ]; then
  grep -q "^lockfileVersion: .9" pnpm-lock.yaml && pnpm=pnpm@10 || pnpm=pnpm@9
  npx --yes $pnpm install --no-frozen-lockfile --prefer-offline --shamefully-hoist \\
    --config.manage-package-manager-versions=false --config.package-manager-strict=false
elif grep -qs ^__metadata yarn.lock; then
  YARN_NODE_LINKER=node-modules YARN_ENABLE_IMMUTABLE_INSTALLS=false \\
    YARN_NPM_REGISTRY_SERVER="$(npm config get registry --no-workspaces)" npx --yes -p @yarnpkg/cli-dist@4 yarn install
elif [ -f yarn.lock ]; then
  npx --yes yarn@1 install --ignore-engines --non-interactive --registry "$(npm config get registry --no-workspaces)"
elif [ -f package-lock.json ]; then
  npm install --prefer-offline --no-audit --no-fund
else
  npm install --prefer-offline --no-audit --no-fund --legacy-peer-deps --before="$AUTOGPT_DATE"
fi
"""


class NodeRunner(TestRunner):
    """A runner that is installed from npm under its `name`, and writes Jest's ``--json`` format."""

    subcommand = ""
    test_files = rf"([^/]*\.(test|spec)|__tests__/(?!__|fixtures/).*){_SCRIPT}"
    code_files = f"{_SCRIPT}$"
    own_files = (
        r"(vitest|vite|jest|babel)\.(config|workspace|projects|setup)\.[^/]*|setup-?[tT]ests\.[^/]*|\.babelrc[^/]*"
        r"|\.mocharc[^/]*|\.npmrc|\.?pnpmfile\.c?js|node_modules(/.*)?|package-lock\.json|pnpm-lock\.yaml|yarn\.lock"
        r"|\.yarnrc(\.yml)?|pnpm-workspace\.yaml"
    )
    shared_files: Mapping[str, settings.Merger] = {"package.json": partial(settings.merge_json, _PACKAGE_JSON)}
    ids_start_with_file = True
    install_cmd = _INSTALL

    def recognises(self, test_cmd: str) -> bool:
        return starts_program(test_cmd, self.name)

    def read(self, report: str) -> Results:
        results = Results()
        if not report:
            return results
        files = json.loads(report)["testResults"]
        # A file that several projects run comes once for each, in any order, and its tests are told apart by number.
        for file in sorted(files, key=_count_not_passed):
            name = file["name"].removeprefix("<snapshot>/")
            for case in file["assertionResults"]:
                _add_case(results, name, case)
            if file["status"] == "failed" and not file["assertionResults"]:
                results.broken[name] = file.get("message", "")[:OUTPUT_LIMIT]
        return results

    def files_named_in(self, tree: Tree) -> Iterator[str]:
        for path, file in tree.items():
            if _CONFIG_FILE.fullmatch(path):
                for listed in _SETUP_FILES.findall(file.text):
                    yield from _QUOTED_PATH.findall(listed)

    def detect(self, root: Path) -> tuple[str, str] | None:
        names, script = read_package(root)
        start = start_of(self.name, script, root)
        if not start and self.name not in names:
            return None
        variables, options = start or ([], [])
        words = [*variables, "npx", "--no-install", self.name, self.subcommand, *options, "{tests}"]
        return " ".join(filter(None, words)), ""


class LineReporting(NodeRunner):
    """A runner that is given a reporter of ours, which writes a line of JSON for each test."""

    needs_tests_argument = True
    further_test_files = rf"tests?/(?!(.*/)?(_|(fixtures?|helpers?|support|utils?|setup|mocks?)\b)).*{_SCRIPT}"

    def read(self, report: str) -> Results:
        results = Results()
        for case in json_lines(report):
            file = case["file"].removeprefix("<snapshot>/")
            name = _full_title(case["names"])
            # Node reports a file that has no test, or cannot be loaded, as a test of its own.
            if name.removeprefix("<snapshot>/") != file:
                results.add(f"{file}::{name}", case["outcome"], case["output"])
            elif case["outcome"] == "failed":
                results.broken[file] = case["output"]
        return results


def _count_not_passed(file: dict[str, Any]) -> int:
    return sum(case["status"] != "passed" for case in file["assertionResults"])


def _add_case(results: Results, file: str, case: dict[str, Any]) -> None:
    title = _full_title([*case["ancestorTitles"], case["title"]])
    test = f"{file}::{title}"
    messages = "\n".join(case.get("failureMessages") or [])
    status = case["status"]
    if status in ("passed", "failed"):
        results.add(test, status, _STACK_FRAME_OR_COLOUR.sub("", messages))
    else:
        results.add(test, "skipped", status)


def _full_title(titles: list[str]) -> str:
    return " > ".join(title for title in titles if title)


def read_package(root: Path) -> tuple[set[str], str]:
    """Return the names of a project's dependencies, and its test script."""
    try:
        package = json.loads((root / "package.json").read_bytes())
        names = {*package.get("devDependencies", {}), *package.get("dependencies", {})}
        return names, str(package.get("scripts", {}).get("test", ""))
    except (OSError, ValueError, AttributeError):
        return set(), ""
