"""Telling a command that judges code from one that tests, installs, deploys or rewrites it."""

import re
from collections.abc import Sequence

from pytest_autogpt.checks import pre_commit
from pytest_autogpt.checks.targets import RUNNERS, Targets, targets_named_by
from pytest_autogpt.checks.tools import INSTALLERS, LINT_SUBCOMMANDS, LINTERS, PLUMBING, TEST_RUNNERS
from pytest_autogpt.core.shell import Call

CHANGES_FILES = "it changes files"

_LINT_WORDS = re.compile(
    r"\w*lint(s|ing|ers?)?|style|format(ting)?|fmt|typing|types?|type_?checks?|quality|checks?|spell\w*|vet"
    r"|analy[sz]e|analysis|precommit"
)
_FORMAT_WORDS = re.compile(r"(auto|re)?(format|fmt)")
_MAKING_WORDS = re.compile(r"(auto)?fix|build|gen(erate)?|update")
_ENDLESS_WORDS = re.compile(r"watch|serve|server|start")
_CHECK_WORDS = re.compile(r"\w*check\w*|\w*lint\w*|verify|diff")
_SECRET = re.compile(r"\$[{(]?\w*(TOKEN|SECRET|PASSWORD|API_?KEY|CREDENTIALS?)")
_DEPLOYS = re.compile(r"deploy\w*|publish\w*|upload\w*|release|ship|pages|vercel|netlify|wrangler")
_REACH_OUT = frozenset(
    """
    ansible-playbook aws az codecov coveralls curl docker gcloud gh glab kubectl podman rsync scp ssh twine
    wget
    """.split()
)
_CHANGING_SUBCOMMANDS = {"git": ("push", "commit", "tag"), "helm": ("install", "upgrade"), "terraform": ("apply",)}
_FIXES = re.compile(r"--(fix(-only)?|write(-changes)?|apply(-unsafe)?|in-place|autofix)")
_FIX_OPTIONS = {"gofmt": "-w", "goimports": "-w", "prettier": "-w", "codespell": "-w", "sed": "-i", "yapf": "-i"}
_FORMATTERS = ("black", "isort", "pyupgrade", "mdformat", "rustfmt")
_ONLY_LOOKS = re.compile(r"--?(check(-only)?|diff|dry-run|list-different)|-c")
_FAILS_IF_IT_FIXES = "--exit-non-zero-on-"
_NEVER_FAILS = re.compile(r"--exit-zero\b|\s--(version|help)\b|\|\|(?!.*\b(exit (?!0)|false\b))", re.DOTALL)
_LAST_IN_A_PIPE = re.compile(r"\|\s*(tee|cat|tail|head|sed|sort)\b[^|]*$")


def words_of(title: str) -> list[str]:
    return re.findall(r"[a-z]+", re.sub(r"pre[-_ ]commit", "precommit", title.lower()))


def names_lint(title: str) -> bool:
    """Return whether the name of a job, a step or a target says that it lints."""
    return any(map(_LINT_WORDS.fullmatch, words_of(title)))


def is_linter(call: Call) -> bool:
    if call.program in LINTERS or call.program.endswith("lint"):
        return True
    return not set(LINT_SUBCOMMANDS.get(call.program, ())).isdisjoint(_plain_arguments(call)[:1])


def does_work(call: Call, targets: Targets) -> bool:
    """Return whether a call could judge code by itself, and does not only move files about or start other calls."""
    if call.program == "git":
        return "--check" in call.arguments or "grep" in call.arguments
    if script := targets.script_of(call):
        return not targets.is_shell_script(call, script)
    if call.program in RUNNERS:
        return call.program in ("pnpm", "yarn") and not targets.run_by(call)
    return call.program not in PLUMBING and call.program not in ("run-s", "run-p", "npm-run-all")


def does_other_work(call: Call) -> bool:
    """Return whether a call tests, installs or builds, or leaves its work to a program that would install."""
    if call.program in {*TEST_RUNNERS, *INSTALLERS, "tox", "nox"} or any(form[0] == "hatch" for form in call.forms):
        return True
    if call.program in ("pre-commit", "prek"):
        return pre_commit.hook_named_by(call) is None
    first = _plain_arguments(call)[:1]
    if call.program == "node":
        return "--test" in call.arguments
    if call.program in ("npm", "pnpm", "yarn", "bun"):
        return first in ([], ["ci"], ["install"], ["i"], ["add"])
    if call.program in ("go", "cargo", "manage.py", "django", "dotnet"):
        return first in (["test"], ["build"], ["install"], ["get"], ["nextest"])
    if call.program in ("mvn", "mvnw", "gradle", "gradlew"):
        return not {"test", "check", "verify", "build", "install", "package"}.isdisjoint(call.arguments)
    return False


def can_fail(command: str, *, has_pipefail: bool) -> bool:
    return not _NEVER_FAILS.search(command) and (has_pipefail or not _LAST_IN_A_PIPE.search(command))


def names_a_deployment(title: str) -> bool:
    return any(map(_DEPLOYS.fullmatch, words_of(title)))


def why_unsafe(calls: Sequence[Call]) -> str:
    """Say why these calls must never be run as a check, even by pre-commit, or return ""."""
    for call in calls:
        first = _plain_arguments(call)[:1]
        subcommands = [word for word in _plain_arguments(call) if re.fullmatch(r"[\w:-]+", word)]
        is_deploying = names_a_deployment(" ".join([call.program, *first, *subcommands])) and not is_linter(call)
        is_changing = not set(_CHANGING_SUBCOMMANDS.get(call.program, ())).isdisjoint(first)
        if call.program in _REACH_OUT or is_changing or is_deploying:
            return f"`{' '.join([call.program, *first])}` may deploy, publish or download"
        if _SECRET.search(call.text):
            return "it needs a secret"
    return ""


def why_unfit(calls: Sequence[Call], targets: Targets, title: str = "") -> str:
    """Say why a command with these calls is no check, or return "". `title` names the target that it is part of."""
    if why := why_unsafe(calls):
        return why
    if any(map(_changes_files, calls)):
        return CHANGES_FILES
    names = words_of(" ".join([title, *(name for call in calls for name in targets_named_by(call))]))
    if any(map(_ENDLESS_WORDS.fullmatch, names)) or any(map(_watches, calls)):
        return "it does not end"
    # Of a program that we do not know, the names are all that tells.
    if all(is_linter(call) for call in calls if does_work(call, targets)) and "build" not in names:
        return ""
    words = [*names, *words_of(" ".join(word for call in calls for word in call.words))]
    only_looks = any(_ONLY_LOOKS.fullmatch(word) for call in calls for word in call.arguments if word != "-c")
    if any(map(_MAKING_WORDS.fullmatch, names)) and not only_looks:
        return CHANGES_FILES
    if any(map(_FORMAT_WORDS.fullmatch, names)) and not any(map(_CHECK_WORDS.fullmatch, words)):
        return CHANGES_FILES
    return ""


def _watches(call: Call) -> bool:
    return "--watch" in call.arguments or (call.program == "tsc" and "-w" in call.arguments)


def _changes_files(call: Call) -> bool:
    """One that fails when it has had to fix something is a gate, like a pre-commit hook, and does not count."""
    arguments = call.arguments
    if any(word.startswith(_FAILS_IF_IT_FIXES) for word in arguments):
        return False
    if any(map(_FIXES.fullmatch, arguments)) or _FIX_OPTIONS.get(call.program) in arguments:
        return True
    if re.search(r"fmt|format|pep8", call.program) and not {"-i", "-w"}.isdisjoint(arguments):
        return True
    is_formatter = call.program in _FORMATTERS or _plain_arguments(call)[:1] in (["fmt"], ["format"])
    # A target of that name is followed, and biome writes only when it is told to.
    is_formatter &= call.program not in (*RUNNERS, "biome")
    return is_formatter and not any(map(_ONLY_LOOKS.fullmatch, arguments))


def _plain_arguments(call: Call) -> list[str]:
    return [word for word in call.arguments if not word.startswith(("-", "+"))]
