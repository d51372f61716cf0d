"""Reading the steps that CI runs on a change, from GitHub's workflows and GitLab's file."""

import re
import shlex
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

import yaml

from pytest_autogpt.core.trees import Files, dig, table_of, text_of

GITLAB = ".gitlab-ci.yml"
WORKFLOW = re.compile(r"\.github/workflows/[^/]+\.ya?ml")

_ON_A_CHANGE = {"push", "pull_request", "merge_group", "workflow_call"}
_OF_TOOLS = re.compile(
    r"RUST\w*FLAGS|GO(FLAGS|OS|ARCH)|(MYPY|RUFF|ESLINT|PYLINT)\w*|NODE_OPTIONS|PYTHONPATH|DJANGO_\w+"
)
_SECRET = re.compile(r"\bsecrets\.|\bgithub\.token\b")


@dataclass(frozen=True, kw_only=True)
class Step:
    file: str
    title: str
    """Its job's name, and its own."""
    script: str
    folder: str = ""
    variables: dict[str, str] = field(default_factory=dict)
    """Those that it sets, and those of its job and workflow that it needs."""
    has_secret: bool = False
    may_fail: bool = False
    shell: str = "bash -e"
    """What runs it, with the options that decide whether it has failed."""


class _Loader(yaml.SafeLoader):
    """It passes over GitLab's own tags, such as ``!reference``."""


_Loader.add_multi_constructor("!", lambda loader, tag, node: None)


def parse_yaml(text: str) -> object:
    """Raises ValueError if it is not YAML."""
    try:
        return yaml.load(text, _Loader)
    except (yaml.YAMLError, LookupError, AttributeError, RecursionError) as error:
        raise ValueError(str(error)) from None


def yaml_of(tree: Files, path: str) -> dict[Any, Any]:
    """Return a YAML file's table. One that is missing or broken, as it can be in an old commit, is empty."""
    try:
        return table_of(parse_yaml(text_of(tree, path)))
    except ValueError:
        return {}


def list_of(value: object) -> list[Any]:
    if isinstance(value, list):
        return value
    return [] if value is None else [value]


def steps_of(tree: Files) -> Iterator[Step]:
    for path in sorted(filter(WORKFLOW.fullmatch, tree)):
        workflow = yaml_of(tree, path)
        if _runs_on_a_change(workflow):
            for name, job in table_of(workflow.get("jobs")).items():
                yield from _github_steps(path, workflow, str(name), table_of(job))
    pipeline = yaml_of(tree, GITLAB)
    for name, job in pipeline.items():
        yield from _gitlab_steps(str(name), table_of(job), table_of(pipeline.get("variables")))


def _runs_on_a_change(workflow: dict[Any, Any]) -> bool:
    # YAML reads the key `on` as true.
    events = workflow.get(True, workflow.get("on"))
    names = set(map(str, events if isinstance(events, dict) else list_of(events)))
    if dig(events, "push", "tags") and not dig(events, "push", "branches"):
        names.discard("push")
    return not names.isdisjoint(_ON_A_CHANGE)


def _github_steps(path: str, workflow: dict[Any, Any], name: str, job: dict[Any, Any]) -> Iterator[Step]:
    shared = table_of(workflow.get("env")) | table_of(job.get("env"))
    folders = [dig(table, "defaults", "run", "working-directory") for table in (job, workflow)]
    for step in map(table_of, list_of(job.get("steps"))):
        script = str(step.get("run") or _script_of_action(step))
        shells = [step.get("shell"), *(dig(table, "defaults", "run", "shell") for table in (job, workflow))]
        shell = str(next(filter(None, shells), "bash -e"))
        if not script or not re.match(r"(ba)?sh\b", shell) or _is_switched_off(step) or _is_switched_off(job):
            continue
        variables = _variables(_needed_by(script, shared) | table_of(step.get("env")))
        yield Step(
            file=path,
            title=" ".join(map(str, [name, job.get("name", ""), step.get("name", "")])),
            script=_without_expressions(script),
            folder=_without_expressions(str(next(filter(None, [step.get("working-directory"), *folders]), ""))),
            variables={
                key: _without_expressions(value)
                for key, value in variables.items()
                if "${{" not in value or key in script
            },
            has_secret="environment" in job or any(map(_SECRET.search, variables.values())),
            shell="bash -eo pipefail" if shell == "bash" or "pipefail" in shell + script else "bash -e",
            may_fail=step.get("continue-on-error") is True or job.get("continue-on-error") is True,
        )


def _is_switched_off(table: dict[Any, Any]) -> bool:
    return str(table.get("if")).strip("${ }").lower() == "false"


def _needed_by(script: str, shared: dict[Any, Any]) -> dict[Any, Any]:
    """Return the variables that a script names, that tools read, or that are a secret of a program in it."""
    needed = {}
    for key, value in shared.items():
        name = str(key)
        owner = name.partition("_")[0].lower()
        is_its_secret = _SECRET.search(str(value)) and owner not in ("gh", "github") and owner in script
        if is_its_secret or _OF_TOOLS.fullmatch(name) or re.search(rf"\$\{{?{re.escape(name)}\b", script):
            needed[name] = value
    return needed


def _variables(table: dict[Any, Any]) -> dict[str, str]:
    variables = {}
    for name, value in table.items():
        if str(name).isidentifier():
            variables[str(name)] = str(value).lower() if isinstance(value, bool) else str(value)
    return variables


def _without_expressions(text: str) -> str:
    """Put a variable in the place of each of GitHub's expressions, which are not valid shell."""
    return re.sub(
        r"\$\{\{.*?\}\}",
        lambda match: "$GITHUB_SECRET" if _SECRET.search(match[0]) else "$GITHUB_VALUE",
        text,
        flags=re.DOTALL,
    )


def _script_of_action(step: dict[Any, Any]) -> str:
    """Return what one of the linters' own actions runs."""
    action = str(step.get("uses", "")).partition("@")[0].lower()
    given = table_of(step.get("with"))
    if action.endswith("/ruff-action"):
        tool = "ruff"
        arguments = given.get("args", "check")
    elif action == "psf/black":
        tool = "black"
        arguments = given.get("options", "--check --diff")
    else:
        return ""
    command = f"{tool} {arguments} {given.get('src', '.')}"
    version = str(given.get("version", "")).removeprefix("v")
    if version[:1].isdigit():
        return f"pip install {shlex.quote(f'{tool}=={version}')}\n{command}"
    return command


def _gitlab_steps(name: str, job: dict[Any, Any], shared: dict[Any, Any]) -> Iterator[Step]:
    lines = [line for key in ("before_script", "script") for line in list_of(job.get(key)) if isinstance(line, str)]
    if lines and not name.startswith(".") and job.get("when") != "manual":
        yield Step(
            file=GITLAB,
            title=f"{name} {job.get('stage', '')}",
            script="\n".join(lines),
            variables=_variables(_needed_by("\n".join(lines), shared) | table_of(job.get("variables"))),
            shell="bash -eo pipefail",
            has_secret="environment" in job or "secrets" in job,
            may_fail=job.get("allow_failure") is True,
        )
