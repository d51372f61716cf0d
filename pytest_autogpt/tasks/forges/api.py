"""What the two forges' REST APIs share: tokens, pages, rate limits and missing items."""

import itertools
import os
import re
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Any, Protocol
from urllib.parse import urlsplit

import requests

from pytest_autogpt.core.errors import AutogptError
from pytest_autogpt.core.text import one_line

LONGEST_WAIT_S = 120
"""For a rate limit that lasts longer, the command ends and can be run again."""
UNSTATED_WAIT_S = 60
BACK_OFF_S = (1, 4)
"""The waits after a fault of the server's."""
MOST_TRIES = 5

CLOSES = r"\b(?:clos(?:e[sd]?|ing)|fix(?:e[sd]|ing)?|resolv(?:e[sd]?|ing)|implement(?:s|ed|ing)?):?\s+(?:issue )?"

_NAME_IT = "It was sent no token. If it is your GitLab or GitHub, set GITLAB_HOST or GH_HOST to its name"

Notify = Callable[[str], None]


@dataclass(frozen=True)
class Item:
    """An issue, or a pull or merge request."""

    title: str
    body: str
    url: str


class Forge(Protocol):
    def check(self) -> None:
        """Raise AutogptError unless the project can be read."""

    def linked(self, commit: str, messages: str, date: str) -> Iterator[Item]:
        """Yield the issues that a change closed, and then its request. `messages` are those of its commits.

        In a repository that has moved, their numbers are another tracker's. So a request must hold the commit, and an
        issue that a message names must be older than the commit's `date`.
        """


class Api:
    def __init__(self, url: str, token_variables: Sequence[str], notify: Notify) -> None:
        self.url = url
        self._notify = notify
        self._session = requests.Session()
        self._may_sign = bool(token_variables)
        self._variable = next(filter(os.environ.get, token_variables), next(iter(token_variables), "a token"))
        self._token = os.environ.get(self._variable, "").strip()
        if not re.fullmatch(r"[!-~]*", self._token):
            raise AutogptError(f"{self._variable} holds a space or a character that no token has. Set it again.")

    def require(self, path: str, project: str) -> None:
        if self.get(path) is None:
            remedy = (
                f"Check that {self._variable} may read it" if self._token else f"If it is private, set {self._variable}"
            )
            if not self._may_sign:
                remedy = _NAME_IT
            raise AutogptError(f"{self.url} has no project {project}. {remedy}; or give --remote or --api-url.")

    def get(self, path: str) -> dict[str, Any] | None:
        """Return an item, or None if it is deleted, hidden or was never there."""
        response = self._request(f"{self.url}/{path}")
        return None if response is None else self._read(response, dict)

    def each(self, path: str) -> Iterator[dict[str, Any]]:
        """Yield the items of every page of a list."""
        url = f"{self.url}/{path}?per_page=100"
        while url and (response := self._request(url)) is not None:
            yield from (item for item in self._read(response, list) if isinstance(item, dict))
            # Only the query is taken: behind a proxy the link may name another host, which must not get the token.
            link = response.links.get("next", {}).get("url")
            page = response.headers.get("X-Next-Page")
            query = urlsplit(link).query if link else page and f"per_page=100&page={page}"
            url = f"{self.url}/{path}?{query}" if query else ""

    def _request(self, url: str) -> requests.Response | None:
        for tries in itertools.count(1):
            try:
                response = self._session.get(url, auth=self._sign, timeout=60)
            except requests.RequestException as error:
                raise AutogptError(
                    f"{self.url} cannot be reached ({type(error).__name__}). Check the network and any proxy; for a "
                    "private certificate set REQUESTS_CA_BUNDLE; or give the API's address with --api-url."
                ) from None
            status = response.status_code
            wait = _rate_limit_wait(response)
            if wait is not None and (wait > LONGEST_WAIT_S or tries == MOST_TRIES):
                more = "" if self._token else f" A token in {self._variable} raises the limit."
                raise AutogptError(f"{self.url} limits requests. Run this again in {wait / 60 + 1:.0f} minutes.{more}")
            if wait is not None:
                self._notify(f"Waiting {wait:.0f} seconds for the rate limit.")
                time.sleep(wait)
            elif status >= 500 and tries <= len(BACK_OFF_S):
                time.sleep(BACK_OFF_S[tries - 1])
            else:
                break
        # GitHub answers 422 for a commit that was never pushed.
        if status in (404, 410, 422):
            return None
        if not response.ok:
            remedy = (
                f"Set {self._variable} to a token that may read its issues." if status in (401, 403) else "Try later."
            )
            if status in (401, 403) and not self._may_sign:
                remedy = f"{_NAME_IT}."
            said = one_line(response.text.replace(self._token, "...") if self._token else response.text)
            raise AutogptError(f"{self.url} answered {status}: {said} {remedy}")
        return response

    def _sign(self, request: requests.PreparedRequest) -> requests.PreparedRequest:
        """Both forges take this header, and requests drops it on a redirect to another host."""
        request.headers.update({"Authorization": f"Bearer {self._token}"} if self._token else {})
        return request

    def _read(self, response: requests.Response, kind: type) -> Any:
        try:
            if isinstance(answer := response.json(), kind):
                return answer
        except ValueError:
            pass
        raise AutogptError(f"{self.url} does not answer as GitHub or GitLab do. Give the API's address with --api-url.")


def closed_issues(
    api: Api, project_path: str, closing: str, *, messages: str, request_text: str, date: str
) -> Iterator[dict[str, Any]]:
    """Yield the issues that the pattern `closing` finds. One that only a message names must be older than `date`."""
    by_request = numbers(closing, request_text)
    for number in dict.fromkeys([*numbers(closing, messages), *by_request]):
        issue = api.get(f"{project_path}/issues/{number}")
        if issue and (number in by_request or not _is_newer(issue, date)):
            yield issue


def _is_newer(issue: dict[str, Any], date: str) -> bool:
    opened = issue.get("created_at")
    return bool(opened) and datetime.fromisoformat(str(opened)) > datetime.fromisoformat(date)


def numbers(pattern: str, text: str) -> list[str]:
    return list(dict.fromkeys(re.findall(pattern, text, re.IGNORECASE | re.MULTILINE)))


def _rate_limit_wait(response: requests.Response) -> float | None:
    """Return how long the server asks to be left alone, or None if this is no rate limit."""
    headers = response.headers
    status = response.status_code
    is_used_up = "0" in (headers.get("X-RateLimit-Remaining"), headers.get("RateLimit-Remaining"))
    says_so = is_used_up or "Retry-After" in headers or "rate limit" in response.text.lower()
    if not (status == 429 or (status == 403 and says_so)):
        return None
    if (after := headers.get("Retry-After", "")).isdigit():
        return float(after)
    reset = headers.get("X-RateLimit-Reset") or headers.get("RateLimit-Reset") or ""
    return max(0, int(reset) - time.time()) + 1 if is_used_up and reset.isdigit() else UNSTATED_WAIT_S
