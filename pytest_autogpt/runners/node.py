"""What the JavaScript runners share: their files, their report format, and how a project is installed."""

import json
import re
from collections.abc import Iterator, Mapping
from functools import partial
from pathlib import Path

from pytest_autogpt.core.trees import Tree
from pytest_autogpt.runners import settings
from pytest_autogpt.runners.base import TestRunner, starts_program
from pytest_autogpt.runners.results import OUTPUT_LIMIT, Results

_SCRIPT = r"\.[cm]?[jt]sx?"
_PACKAGE_JSON: settings.Keys = tuple(
    (key,) for key in ("jest", "vitest", "babel", "mocha", "scripts", "devDependencies", "overrides", "pnpm")
)
# Histories change package managers, so each snapshot picks by the lock file that it has.
_NODE_SETUP = (
    "if [ -f pnpm-lock.yaml ]; then npx --yes pnpm@9 install --no-frozen-lockfile --prefer-offline --shamefully-hoist "
    "--config.manage-package-manager-versions=false --config.package-manager-strict=false; "
    "elif [ -f package-lock.json ]; then npm install --prefer-offline --no-audit --no-fund; "
    'else npm install --prefer-offline --no-audit --no-fund --legacy-peer-deps --before="$AUTOGPT_DATE"; fi'
)


class NodeRunner(TestRunner):
    """A runner that is installed from npm under its `name`, and writes Jest's ``--json`` format."""

    subcommand = ""
    test_files = rf"([^/]*\.(test|spec)|__tests__/(?!__|fixtures/).*){_SCRIPT}"
    code_files = f"{_SCRIPT}$"
    own_files = (
        r"(vitest|vite|jest|babel)\.(config|workspace|projects|setup)\.[^/]*|setup-?[tT]ests\.[^/]*|\.babelrc[^/]*"
        r"|\.mocharc[^/]*|\.npmrc|\.?pnpmfile\.c?js|node_modules(/.*)?|package-lock\.json|pnpm-lock\.yaml|yarn\.lock"
    )
    shared_files: Mapping[str, settings.Merger] = {"package.json": partial(settings.merge_json, _PACKAGE_JSON)}
    ids_start_with_file = True

    def recognises(self, test_cmd: str) -> bool:
        return starts_program(test_cmd, self.name)

    def read(self, report: str) -> Results:
        results = Results()
        for file in json.loads(report)["testResults"] if report else []:
            name = file["name"].removeprefix("<snapshot>/")
            for case in file["assertionResults"]:
                test = f"{name}::{' > '.join(filter(None, [*case['ancestorTitles'], case['title']]))}"
                if case["status"] == "passed":
                    results.passed.add(test)
                elif case["status"] == "failed":
                    output = "\n".join(case.get("failureMessages") or [])
                    results.failed[test] = re.sub(r"\n\s+at .*|\x1b\[[\d;]*m", "", output)[:OUTPUT_LIMIT]
                else:
                    results.skipped[test] = case["status"]
            if file["status"] == "failed" and not file["assertionResults"]:
                results.broken[name] = file.get("message", "")[:OUTPUT_LIMIT]
        return results

    def files_named_in(self, tree: Tree) -> Iterator[str]:
        for path, file in tree.items():
            if re.fullmatch(r"(vitest|vite|jest)\.config\.\w+|package\.json", path):
                for listed in re.findall(r"(?:setupFiles\w*|globalSetup)\W*:\s*(\[[^\]]*\]|\S+)", file.text):
                    yield from re.findall(r"""["'](?:<rootDir>/)?([^"']+)["']""", listed)

    def detect(self, root: Path) -> tuple[str, str] | None:
        try:
            package = json.loads((root / "package.json").read_bytes())
            names = {*package.get("devDependencies", {}), *package.get("dependencies", {})}
            names.update(package.get("scripts", {}).get("test", "").split())
        except (OSError, ValueError, AttributeError):
            return None
        words = ["npx", "--no-install", self.name, self.subcommand, "{tests}"]
        return (" ".join(filter(None, words)), _NODE_SETUP) if self.name in names else None
