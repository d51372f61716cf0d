"""What kind of merge a commit is, going by the messages that forges and git write."""

import re

from pytest_autogpt.tasks.history.log import Commit

_PULL_REQUEST = re.compile(
    r"\AMerge pull request #\d+"  # GitHub
    r"|\A.*\([#!]\d+\)[ \t]*$"  # GitHub and Gitea, with the request's title
    r"|^See merge request \S*!\d+"  # GitLab
    r"|\AMerged in .*\(pull request #\d+\)|\APull request #\d+:"  # Bitbucket
    r"|\AMerged PR \d+:"  # Azure DevOps
    r"|\AMerge \".*\"",  # Gerrit
    re.MULTILINE,
)
_LONG_LIVED = (
    r"(?:main|master|trunk|stable|dev|develop|next|(?:release|maint\w*|stable)?[-/]?v?\d+(?:\.[\dx]+)+(?:-maint\w*)?)"
)
_SYNC = re.compile(
    rf"Merge (?:(?:remote-tracking )?branch '(?:(?:origin|upstream)/)?{_LONG_LIVED}'|tag |{_LONG_LIVED}(?: |$))",
    re.IGNORECASE,
)
_SQUASHED = re.compile(r".*\(#(\d+)\)[ \t\r]*$", re.MULTILINE)
_FROM_LONG_LIVED = re.compile(rf"Merge pull request #\d+ from [^/\s]+/(?!(?:main|master|dev|develop)$){_LONG_LIVED}$")


def is_pull_request(commit: Commit) -> bool:
    return len(commit.parents) == 2 and bool(_PULL_REQUEST.search(commit.message))


def is_sync(merge: Commit) -> bool:
    """Return whether `merge` brings in a long-lived branch, and so holds unrelated changes."""
    return bool(_SYNC.match(merge.subject) or _FROM_LONG_LIVED.match(merge.subject))


def holds_pull_requests(branch: list[Commit]) -> bool:
    """Return whether `branch` collected other pull requests. Then it is not one change, as a fork's `main` may be."""
    requests = {request[1] for commit in branch if (request := _SQUASHED.match(commit.message))}
    return len(requests) > 1 or any(map(is_pull_request, branch))
