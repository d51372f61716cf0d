"""GitLab, hosted or self-managed."""

import re
from collections.abc import Iterator
from typing import Any
from urllib.parse import quote

from pytest_autogpt.tasks.forges.api import CLOSES, Api, Item, closed_issues, numbers


class GitLab:
    def __init__(self, api: Api, project: str) -> None:
        self._api = api
        self._project = project
        self._path = f"projects/{quote(project, safe='')}"

    def check(self) -> None:
        self._api.require(self._path, self._project)

    def linked(self, commit: str, messages: str, date: str) -> Iterator[Item]:
        own = re.escape(self._project)
        named = numbers(rf"^See merge request (?:{own})?!(\d+)", messages)
        request = self._named_request(named, commit) or self._request_of(commit)
        if request:
            closed = self._api.each(f"{self._path}/merge_requests/{request.get('iid')}/closes_issues")
            # Those of an outside tracker have only a title and an id.
            yield from (_item(issue) for issue in closed if "description" in issue)
        closing = rf"{CLOSES}(?:(?:{own})?#|https?://\S+/{own}/(?:-/)?issues/)(\d+)"
        if not request and re.search(r"^See merge request ", messages, re.MULTILINE):
            return
        text = (request or {}).get("description") or ""
        for issue in closed_issues(self._api, self._path, closing, messages=messages, request_text=text, date=date):
            yield _item(issue)
        if request:
            yield _item(request)

    def _named_request(self, named: list[str], commit: str) -> dict[str, Any] | None:
        for number in named:
            request = self._api.get(f"{self._path}/merge_requests/{number}")
            if request and commit in (request.get("merge_commit_sha"), request.get("squash_commit_sha")):
                return request
        return None

    def _request_of(self, commit: str) -> dict[str, Any] | None:
        requests = self._api.each(f"{self._path}/repository/commits/{commit}/merge_requests")
        merged = [request for request in requests if request.get("state") == "merged"]
        return min(merged, key=lambda request: request.get("merged_at") or "", default=None)


def _item(record: dict[str, Any]) -> Item:
    return Item(record.get("title") or "", record.get("description") or "", record.get("web_url") or "")
