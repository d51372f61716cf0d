"""GitHub, and GitHub Enterprise."""

import re
from collections.abc import Iterator
from typing import Any

from pytest_autogpt.tasks.forges.api import CLOSES, Api, Item, closed_issues, numbers


class GitHub:
    def __init__(self, api: Api, project: str) -> None:
        self._api = api
        self._project = project
        self._path = f"repos/{project}"

    def check(self) -> None:
        self._api.require(self._path, self._project)

    def linked(self, commit: str, messages: str, date: str) -> Iterator[Item]:
        named = numbers(r"\A(?:Merge pull request #|.*\(#(?=\d+\)\s*$))(\d+)", messages)
        request = self._named_request(named, commit) or self._request_of(commit)
        own = re.escape(self._project)
        closing = rf"{CLOSES}(?:(?:{own})?#|GH-|https?://\S+/{own}/issues/)(\d+)"
        if named and not request:
            return
        text = (request or {}).get("body") or ""
        for issue in closed_issues(self._api, self._path, closing, messages=messages, request_text=text, date=date):
            if "pull_request" not in issue:
                yield _item(issue)
        if request:
            yield _item(request)

    def _named_request(self, named: list[str], commit: str) -> dict[str, Any] | None:
        for number in named:
            request = self._api.get(f"{self._path}/pulls/{number}")
            if request and request.get("merge_commit_sha") == commit:
                return request
        return None

    def _request_of(self, commit: str) -> dict[str, Any] | None:
        pulls = self._api.each(f"{self._path}/commits/{commit}/pulls")
        merged = [pull for pull in pulls if pull.get("merged_at")]
        # Later ones, such as a merge of a release branch, hold the commit too.
        return min(merged, key=lambda pull: (pull.get("merge_commit_sha") != commit, pull["merged_at"]), default=None)


def _item(record: dict[str, Any]) -> Item:
    return Item(record.get("title") or "", record.get("body") or "", record.get("html_url") or "")
