"""Keeping one comment on a pull request up to date, through GitHub's REST API."""

import itertools
import json
import os
import urllib.error
import urllib.request
from collections.abc import Iterator
from typing import Any

from pytest_autogpt.core.errors import AutogptError
from pytest_autogpt.core.keys import digest

LONGEST_COMMENT = 65_000
PAGE_SIZE = 100


class PullRequestComment:
    def __init__(self, number: int, name: str, token: str) -> None:
        self._issues = f"{os.environ['GITHUB_API_URL']}/repos/{os.environ['GITHUB_REPOSITORY']}/issues"
        self._number, self._token = number, token
        self._marker = f"<!-- pytest-autogpt {digest(name)} -->"

    def write(self, text: str, footer: str, *, only_update: bool) -> None:
        room = LONGEST_COMMENT - len(footer)
        shown = text if len(text) <= room else text[:room].rpartition("\n")[0] + "\n\nThe job's summary has the rest.\n"
        body = {"body": f"{self._marker}\n{shown}{footer}"}
        # A reply that quotes the comment has the marker too, but not at its start.
        if ours := next((each for each in self._comments() if (each["body"] or "").startswith(self._marker)), None):
            self._call("PATCH", f"comments/{ours['id']}", body)
        elif not only_update:
            self._call("POST", f"{self._number}/comments", body)

    def _comments(self) -> Iterator[dict[str, Any]]:
        for page in itertools.count(1):
            comments = self._call("GET", f"{self._number}/comments?per_page={PAGE_SIZE}&page={page}")
            yield from comments
            if len(comments) < PAGE_SIZE:
                return

    def _call(self, method: str, path: str, body: object = None) -> Any:
        request = urllib.request.Request(
            f"{self._issues}/{path}",
            method=method,
            data=None if body is None else json.dumps(body).encode(),
            headers={"Accept": "application/vnd.github+json", "Content-Type": "application/json"},
        )
        request.add_unredirected_header("Authorization", f"Bearer {self._token}")
        try:
            with urllib.request.urlopen(request, timeout=60) as response:
                return json.load(response)
        except (OSError, ValueError) as error:
            is_refused = isinstance(error, urllib.error.HTTPError) and error.code in (401, 403, 404)
            remedy = (
                "Give the job `pull-requests: write`." if is_refused else "Run the job again, which replays its trials."
            )
            raise AutogptError(f"The comment could not be written ({error}). {remedy}") from None
