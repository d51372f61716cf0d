"""GitHub, and GitHub Enterprise."""

import re
from collections.abc import Iterator
from typing import Any

from pytest_autogpt.tasks.forges.api import CLOSES, Api, Item, numbers


class GitHub:
    def __init__(self, api: Api, project: str) -> None:
        self._api, self._project, self._path = api, project, f"repos/{project}"

    def check(self) -> None:
        self._api.require(self._path, self._project)

    def linked(self, commit: str, messages: str) -> Iterator[Item]:
        named = numbers(r"\A(?:Merge pull request #|.*\(#(?=\d+\)\s*$))(\d+)", messages)
        # A pull request is also an issue, under the same number.
        request = next(filter(None, (self._api.get(f"{self._path}/issues/{n}") for n in named)), None)
        request = request or self._request_of(commit)
        own = re.escape(self._project)
        closing = rf"{CLOSES}(?:(?:{own})?#|GH-|https?://\S+/{own}/issues/)(\d+)"
        for number in numbers(closing, f"{messages}\n{(request or {}).get('body') or ''}"):
            if (issue := self._api.get(f"{self._path}/issues/{number}")) and "pull_request" not in issue:
                yield _item(issue)
        yield from map(_item, filter(None, [request]))

    def _request_of(self, commit: str) -> dict[str, Any] | None:
        merged = [each for each in self._api.each(f"{self._path}/commits/{commit}/pulls") if each.get("merged_at")]
        # Later ones, such as a merge of a release branch, hold the commit too.
        return min(merged, key=lambda each: (each.get("merge_commit_sha") != commit, each["merged_at"]), default=None)


def _item(found: dict[str, Any]) -> Item:
    return Item(found.get("title") or "", found.get("body") or "", found.get("html_url") or "")
