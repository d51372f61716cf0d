"""Rewriting an image's files as they stream from one engine command to the next.

The result is one layer, so what is taken out is in no layer below, and needs no program of the image's to do it.
"""

import io
import tarfile
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import IO

from pytest_autogpt.runtime.container.answers import Answers
from pytest_autogpt.runtime.container.baked_secrets import blanked
from pytest_autogpt.runtime.container.inventory import Member


@dataclass(frozen=True, kw_only=True)
class Account:
    """The user that an image is made to run as."""

    name: str
    uid: int
    home: str

    @classmethod
    def of(cls, user: str, passwd: str) -> "Account":
        """`user` is as in a Dockerfile's USER."""
        wanted = user.partition(":")[0] or "0"
        for line in passwd.splitlines():
            fields = line.split(":")
            if len(fields) == 7 and wanted in (fields[0], fields[2]) and fields[2].isdecimal():
                return cls(name=fields[0], uid=int(fields[2]), home=fields[5])
        return cls(name="root", uid=int(wanted) if wanted.isdecimal() else 0, home="/root")

    @property
    def login(self) -> str:
        """The name under which commands run. Root could leave files in a snapshot that the user cannot remove."""
        return "developer" if self.name == "root" else self.name

    def owns(self, member: tarfile.TarInfo) -> bool:
        if self.uid:
            return member.uid == self.uid
        return f"/{member.name}/".startswith("/root/")


def without(members: Iterable[Member], answers: Answers, hard_links: Mapping[str, str]) -> Iterator[Member]:
    # A file that is taken out hands its content on to the first of its other names that stays.
    heirs: dict[str, str] = {}
    for link, target in hard_links.items():
        if answers.removes(target) and not answers.removes(link):
            heirs.setdefault(target, link)
    descriptions = set(answers.descriptions)
    for member, content in members:
        secrets = answers.secrets.get(member.name)
        member.name = heirs.get(member.name, member.name)
        if member.islnk():
            member.linkname = heirs.get(member.linkname, member.linkname)
            if member.linkname == member.name:
                continue
        if answers.removes(member.name) or member.isdev() or not member.name:
            continue
        is_description = member.name in descriptions
        if content and is_description:
            yield _with_data(member, content.read().replace(b"\r\n", b"\n").partition(b"\n\n")[0] + b"\n")
        elif content and secrets:
            yield _with_data(member, blanked(content.read(), secrets))
        else:
            yield member, content


def given_to(members: Iterable[Member], account: Account, uid: int, gid: int) -> Iterator[Member]:
    """Give the account and its files the ids that the user has in a container, as a dev container does."""
    entries = {
        "etc/passwd": f"{account.login}:x:{uid}:{gid}::{account.home}:/bin/sh",
        "etc/group": f"{account.login}:x:{gid}:",
    }
    for member, content in members:
        member.uname = member.gname = ""
        if account.owns(member):
            member.uid = uid
            member.gid = gid
        if content and uid and member.name in entries:
            others = [line for line in content.read().splitlines() if line.split(b":")[0] != account.login.encode()]
            yield _with_data(member, b"\n".join([entries[member.name].encode(), *others, b""]))
        else:
            yield member, content


def write_tar(members: Iterable[Member], stream: IO[bytes]) -> None:
    with tarfile.open(fileobj=stream, mode="w|", bufsize=1 << 16) as archive:
        for member, content in members:
            archive.addfile(member, content)
            archive.members.clear()  # type: ignore[attr-defined]


def _with_data(member: tarfile.TarInfo, data: bytes) -> Member:
    member.size = len(data)
    return member, io.BytesIO(data)
