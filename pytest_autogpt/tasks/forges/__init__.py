"""Taking a task's statement from the issue or pull request that it is linked to, on GitHub or GitLab."""

import contextlib
import os
import re
from urllib.parse import SplitResult, urlsplit

from pytest_autogpt.core.errors import AutogptError
from pytest_autogpt.core.git import Git, GitError
from pytest_autogpt.tasks.forges.api import Api, Forge, Notify
from pytest_autogpt.tasks.forges.github import GitHub
from pytest_autogpt.tasks.forges.gitlab import GitLab
from pytest_autogpt.tasks.history.remotes import real_host, split_remote


def open_forge(git: Git, remote: str | None, api_url: str | None, notify: Notify) -> Forge:
    """Return the forge that a remote is on. By default that is `upstream`, where a fork's issues are, else `origin`."""
    site, project = _locate(git, remote)
    host = urlsplit(site).hostname or ""
    # The variables that GitHub Actions and GitLab CI set hold for their own server alone.
    for server, api in (("GITHUB_SERVER_URL", "GITHUB_API_URL"), ("CI_SERVER_URL", "CI_API_V4_URL")):
        if not api_url and urlsplit(os.environ.get(server, site)).hostname == host:
            api_url = os.environ.get(api)
    is_named = bool(api_url)
    if api_url := api_url and api_url.rstrip("/"):
        if urlsplit(api_url).scheme not in ("http", "https"):
            raise AutogptError(f"{api_url} is not an API's address. Give one such as https://git.example.com/api/v4.")
        is_gitlab = api_url.endswith("/api/v4")
    else:
        is_gitlab = _is_known_as_gitlab(host) or ("github" not in host and _looks_like_gitlab(git, project))
    if is_gitlab:
        # A guess is good enough to read a public project, but not to send a token.
        variables = ("GITLAB_TOKEN",) if is_named or _is_known_as_gitlab(host) else ()
        return _open_gitlab(api_url or _named_gitlab_api(host), site, project, variables, notify)
    is_hosted = host == "github.com" or host.endswith(".ghe.com")
    # As for GitHub's own command, the token for github.com does not go to a host that only a remote names.
    hosted = ("GH_TOKEN", "GITHUB_TOKEN")
    enterprise = ("GH_ENTERPRISE_TOKEN", "GITHUB_ENTERPRISE_TOKEN")
    tokens: tuple[str, ...] = ()
    if is_hosted:
        tokens = hosted
    elif is_named:
        tokens = (*enterprise, *hosted)
    elif host == os.environ.get("GH_HOST") or host.startswith("github."):
        tokens = enterprise
    return GitHub(Api(api_url or (f"https://api.{host}" if is_hosted else f"{site}/api/v3"), tokens, notify), project)


def _open_gitlab(api_url: str | None, site: str, path: str, variables: tuple[str, ...], notify: Notify) -> GitLab:
    """A GitLab may be served under a path, which an https remote then has before the project's."""
    if api_url:
        prefix = urlsplit(api_url).path.removesuffix("/api/v4").strip("/")
        project = path.removeprefix(f"{prefix}/")
        return GitLab(Api(api_url, variables, notify), project if "/" in project else path)
    folders = path.split("/")
    candidates = []
    for depth in range(len(folders) - 1):
        url = "/".join([site, *folders[:depth], "api/v4"])
        candidates.append(GitLab(Api(url, variables, notify), "/".join(folders[depth:])))
    for candidate in candidates if len(candidates) > 1 else ():
        with contextlib.suppress(AutogptError):
            candidate.check()
            return candidate
    return candidates[0]


def _locate(git: Git, remote: str | None) -> tuple[str, str]:
    """Return the web address of a remote's host, and the project's path there."""
    names = git.text("remote").split()
    preferred = [name for name in ("upstream", "origin", *names) if name in names]
    name = remote or next(iter(preferred), "origin")
    try:
        url = git.text("remote", "get-url", "--", name)
    except GitError:
        raise AutogptError(f"There is no remote `{name}`. Add one, or name another with --remote.") from None
    parts = split_remote(url)
    project = parts.path.strip("/").removesuffix(".git")
    if not parts.hostname or "/" not in project:
        raise AutogptError(f"The remote `{name}` is not a project on GitHub or GitLab. Name another with --remote.")
    if parts.scheme in ("http", "https"):
        return f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}", project
    return f"https://{re.sub(r'^(ssh|altssh)[.](?=git(hub|lab)[.]com)', '', real_host(git, parts))}", project


def _is_known_as_gitlab(host: str) -> bool:
    return _named_gitlab(host) is not None or "gitlab" in host.split(".")


def _named_gitlab(host: str) -> SplitResult | None:
    """As for GitLab's own command, a variable can name the user's server."""
    for variable in ("GITLAB_HOST", "GITLAB_URI", "CI_SERVER_URL"):
        url = os.environ.get(variable, "")
        parts = urlsplit(url if "://" in url else f"https://{url}")
        if parts.hostname == host:
            return parts
    return None


def _named_gitlab_api(host: str) -> str | None:
    """Return the API's address if a variable gives the path that the server is under."""
    server = _named_gitlab(host)
    if server and server.path.strip("/"):
        return f"{server.geturl().rstrip('/')}/api/v4"
    return None


def _looks_like_gitlab(git: Git, project: str) -> bool:
    has_requests = git.text("log", "-1", "--format=%H", "--grep=^See merge request ")
    return project.count("/") > 1 or (git.path / ".gitlab-ci.yml").exists() or bool(has_requests)
