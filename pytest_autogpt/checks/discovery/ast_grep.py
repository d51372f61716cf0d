"""Taking a project's own ast-grep rules as `pattern` checks."""

import json
import posixpath
from collections.abc import Iterator
from typing import Any

import yaml

from pytest_autogpt.checks.discovery.suggestions import SuggestedCheck, Suggestions
from pytest_autogpt.checks.workflows import list_of, yaml_of
from pytest_autogpt.core.checks import Check, free_name
from pytest_autogpt.core.syntax_patterns import SyntaxPattern
from pytest_autogpt.core.trees import Files, table_of, text_of


def find_patterns(tree: Files) -> Suggestions:
    config = yaml_of(tree, "sgconfig.yml") or yaml_of(tree, "sgconfig.yaml")
    shared = {str(rule.get("id")): rule.get("rule") for _, rule in _rules_in(tree, config.get("utilDirs"))}
    suggestions = Suggestions()
    for path, rule in _rules_in(tree, config.get("ruleDirs")):
        if rule.get("severity") in ("off", False):
            continue
        name = free_name(str(rule.get("id", "pattern")), [suggested.name for suggested in suggestions.checks])
        pattern = {key: rule[key] for key in ("language", "rule", "constraints", "utils") if rule.get(key)}
        if shared and '"matches"' in json.dumps(pattern, default=str):
            pattern["utils"] = shared | table_of(rule.get("utils"))
        try:
            SyntaxPattern(pattern)
        except ValueError as error:
            suggestions.left_out[f"the ast-grep rule {name}"] = str(error)
            continue
        paths = [str(glob).removeprefix("./") for glob in list_of(rule.get("files"))]
        if ignored := list_of(rule.get("ignores")):
            paths = [*(paths or ["*"]), *(f"!{str(glob).removeprefix('./')}" for glob in ignored)]
        check = Check(pattern=pattern, paths=tuple(paths))
        suggestions.checks.append(SuggestedCheck(name=name, check=check, why=f"{path} has this rule"))
    return suggestions


def _rules_in(tree: Files, folders: object) -> Iterator[tuple[str, dict[str, Any]]]:
    starts = tuple(f"{posixpath.normpath(str(folder))}/" for folder in list_of(folders))
    for path in sorted(tree):
        if not (path.startswith(starts) and path.endswith((".yml", ".yaml"))):
            continue
        try:
            documents = list(yaml.safe_load_all(text_of(tree, path)))
        except yaml.YAMLError:
            continue
        yield from ((path, rule) for rule in documents if isinstance(rule, dict))
