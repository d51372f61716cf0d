"""Reading an image's files once more, for what can be told only with the project at hand."""

from collections.abc import Iterable
from dataclasses import dataclass

from pytest_autogpt.runtime.container.baked_secrets import LARGEST_SETTINGS, BakedSecrets, Span
from pytest_autogpt.runtime.container.builds import Builds
from pytest_autogpt.runtime.container.inventory import Member


@dataclass(frozen=True, kw_only=True)
class Contents:
    builds: list[str]
    """The files that have the project's messages."""
    secrets: dict[str, list[Span]]
    """Where each file has a secret. The secrets themselves are not kept."""


def search_contents(members: Iterable[Member], builds: Builds, baked: BakedSecrets) -> Contents:
    secrets = {}
    for member, content in members:
        if content:
            start = content.read(LARGEST_SETTINGS + 1)
            if spans := baked.in_file(member.name, start):
                secrets[member.name] = spans
            builds.search(member.name, start, content)
    return Contents(builds=builds.by_messages(), secrets=secrets)
