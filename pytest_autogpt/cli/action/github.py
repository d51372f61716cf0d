"""The parts of GitHub's REST API that the Action uses: comments, artifacts and pull requests."""

import itertools
import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import requests

from pytest_autogpt.core.errors import AutogptError
from pytest_autogpt.core.keys import digest

LONGEST_TEXT = 65_000
"""A comment, or a pull request's description, holds 65,536 characters."""
PAGE_SIZE = 100


class RefusedError(AutogptError):
    """The job's token lacks a permission."""


class GitHub:
    def __init__(self, token: str) -> None:
        self._repository = os.environ["GITHUB_REPOSITORY"]
        self._url = f"{os.environ['GITHUB_API_URL']}/repos/{self._repository}"
        self._token = token

    def keep_comment(self, number: int, name: str, text: str, footer: str, *, only_update: bool) -> None:
        """Keep one comment of this `name` on a pull request up to date."""
        marker = f"<!-- pytest-autogpt {digest(name)} -->"
        body = {"body": f"{marker}\n{_fitted(text, LONGEST_TEXT - len(footer))}{footer}"}
        for comment in self._each(f"issues/{number}/comments"):
            # A reply that quotes the comment has the marker too, but not at its start.
            if (comment["body"] or "").startswith(marker):
                self._call("PATCH", f"issues/comments/{comment['id']}", json=body)
                return
        if not only_update:
            self._call("POST", f"issues/{number}/comments", json=body)

    def newest_artifacts(self, name: str) -> dict[str, int]:
        """Return the id of each branch's newest artifact of this name. A fork's is never trusted."""
        artifacts = self._each("actions/artifacts", key="artifacts", name=name)
        newest = {}
        for artifact in sorted(artifacts, key=lambda artifact: (artifact["created_at"] or "", artifact["id"])):
            run = artifact.get("workflow_run")
            if run and run["head_repository_id"] == run["repository_id"] and not artifact["expired"]:
                newest[run["head_branch"]] = artifact["id"]
        return newest

    def download_artifact(self, artifact: int, target: Path) -> None:
        with self._call("GET", f"actions/artifacts/{artifact}/zip", stream=True) as response, target.open("wb") as file:
            file.writelines(response.iter_content(1 << 20))

    def pull_request_from(self, branch: str) -> Any:
        """Return a pull request from this branch, whether it is open or closed, or else None."""
        owner = self._repository.partition("/")[0]
        return next(self._each("pulls", head=f"{owner}:{branch}", state="all"), None)

    def open_pull_request(self, branch: str, base: str, title: str, text: str) -> str:
        body = {"head": branch, "base": base, "title": title, "body": _fitted(text, LONGEST_TEXT)}
        return str(self._call("POST", "pulls", json=body).json()["html_url"])

    def _each(self, path: str, key: str = "", **query: str) -> Iterator[Any]:
        for page in itertools.count(1):
            answer = self._call("GET", path, params={**query, "per_page": PAGE_SIZE, "page": page}).json()
            items = answer[key] if key else answer
            yield from items
            if len(items) < PAGE_SIZE:
                return

    def _call(self, method: str, path: str, **options: Any) -> requests.Response:
        headers = {"Accept": "application/vnd.github+json"}
        try:
            response = requests.request(
                method, f"{self._url}/{path}", headers=headers, auth=self._sign, timeout=60, **options
            )
        except requests.RequestException as error:
            raise AutogptError(f"GitHub cannot be reached ({type(error).__name__}). Run the job again.") from None
        is_limited = response.headers.get("X-RateLimit-Remaining") == "0" or "Retry-After" in response.headers
        if response.status_code in (401, 403, 404) and not is_limited:
            raise RefusedError(f"GitHub answered {response.status_code}.")
        if not response.ok:
            raise AutogptError(f"GitHub answered {response.status_code}. Run the job again.")
        return response

    def _sign(self, request: requests.PreparedRequest) -> requests.PreparedRequest:
        """A download is redirected to another host, for which requests drops this header."""
        request.headers["Authorization"] = f"Bearer {self._token}"
        return request


def _fitted(text: str, room: int) -> str:
    if len(text) <= room:
        return text
    return text[:room].rpartition("\n")[0] + "\n\nThe job's summary has the rest.\n"
