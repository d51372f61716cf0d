"""Turning the branch of ``evolve`` into a pull request."""

import base64
import json
import os
from pathlib import Path

from pytest_autogpt.cli.action.github import GitHub, RefusedError
from pytest_autogpt.core.config import FOLDER
from pytest_autogpt.core.errors import AutogptError
from pytest_autogpt.core.files import write_whole
from pytest_autogpt.core.git import Git, GitError
from pytest_autogpt.core.keys import digest
from pytest_autogpt.evolution.skills import history
from pytest_autogpt.evolution.skills.library import Library

LOCAL_BRANCH = "autogpt-proposal"
COMMITTER = {"NAME": "github-actions[bot]", "EMAIL": "41898282+github-actions[bot]@users.noreply.github.com"}

_NOTES = f"{FOLDER}/data/proposals"


def commit_as_the_bot() -> None:
    for role in ("AUTHOR", "COMMITTER"):
        for field, value in COMMITTER.items():
            os.environ.setdefault(f"GIT_{role}_{field}", value)


def is_made(git: Git) -> bool:
    return git.resolve(f"refs/heads/{LOCAL_BRANCH}") is not None


def note(git: Git) -> None:
    """Note in the store which versions the branch promotes, so that a later job can see what became of them."""
    [record] = git.paths("diff-tree", "-r", "-z", "--name-only", f"{LOCAL_BRANCH}^", LOCAL_BRANCH, f"{FOLDER}/history")
    events = json.loads(git.run("show", f"{LOCAL_BRANCH}:{record}"))["events"]
    versions = {event["name"]: event["version"] for event in events if event["event"] == "promoted"}
    write_whole(git.path / _NOTES / _key_of_change(git), json.dumps(versions).encode())


def retire_rejected(root: Path, github: GitHub) -> None:
    """Deprecate what a closed pull request proposed. Otherwise it would be part of every later proposal."""
    for file in (root / _NOTES).glob("*"):
        request = github.pull_request_from(f"autogpt/{file.name}")
        if not request or request["state"] == "open":
            continue
        library = Library(root)
        for name, proposed in json.loads(file.read_bytes()).items():
            version = library.entry(name).versions[proposed]
            if version.state == "validated" and not request["merged_at"]:
                library.record(history.Deprecated(name=name, version=proposed, effect=version.effect))
        file.unlink()


def propose(git: Git, github: GitHub, token: str, text: str) -> str:
    """Return the address of the pull request. The same change is proposed only once, even if that was closed."""
    branch = f"autogpt/{_key_of_change(git)}"
    try:
        if earlier := github.pull_request_from(branch):
            return str(earlier["html_url"])
        _push(git, branch, token)
        title = git.text("log", "-1", "--format=%s", LOCAL_BRANCH)
        return github.open_pull_request(branch, os.environ["GITHUB_REF_NAME"], title, text)
    except (RefusedError, GitError) as error:
        raise AutogptError(
            f"The pull request could not be opened: {error} Give the job `contents: write` and `pull-requests: write`, "
            "and let Actions create pull requests in the repository's settings. Running it again costs nothing."
        ) from None


def _key_of_change(git: Git) -> str:
    """Return a key for the lines that the commit adds and removes, which stays the same as the base moves on."""
    diff = git.text("diff-tree", "-p", "--unified=0", f"{LOCAL_BRANCH}^", LOCAL_BRANCH, "--", f":!{FOLDER}")
    return digest([line for line in diff.splitlines() if line.startswith(("+", "-"))])


def _push(git: Git, branch: str, token: str) -> None:
    # Variables keep the token out of every file, and off the command line.
    login = base64.b64encode(f"x-access-token:{token}".encode()).decode()
    os.environ["GIT_CONFIG_COUNT"] = "1"
    os.environ["GIT_CONFIG_KEY_0"] = f"http.{os.environ['GITHUB_SERVER_URL']}/.extraheader"
    os.environ["GIT_CONFIG_VALUE_0"] = f"Authorization: Basic {login}"
    if not git.text("ls-remote", "origin", f"refs/heads/{branch}"):
        git.run("push", "--no-verify", "origin", f"{LOCAL_BRANCH}:refs/heads/{branch}")
