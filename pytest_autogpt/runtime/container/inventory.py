"""Listing what an image holds, with the id that git would give each file, so that the project's can be told."""

import contextlib
import hashlib
import io
import json
import posixpath
import re
import shutil
import tarfile
import tempfile
import zipfile
import zlib
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import IO

from pytest_autogpt.core.trees import is_code

ID_LENGTH = 20
LARGEST_SOURCE = 5_000_000
SHARED = re.compile(
    r"|root|home(/[^/]+)?|tmp|opt|srv|mnt|run|var(/(lib|cache|tmp))?|etc(/[^/]+\.d)?|dev|proc|sys"
    r"|(usr/(local/)?|(root|home/[^/]+)/\.local/)?(s?bin|lib\w*(/[\w-]+-linux-\w+)?|include|share)"
    r"|usr(/local)?(/src)?|(root|home/[^/]+)/\.(local|cache)|go(/(bin|pkg|src))?"
)
"""The folders that many programs share, which are never taken out whole."""

_ZIP = b"PK\x03\x04"
_COMPRESSED = (b"\x1f\x8b", b"BZh", b"\xfd7zX")
_BROKEN_ARCHIVE = (tarfile.TarError, zipfile.BadZipFile, zlib.error, EOFError, OSError, RuntimeError, ValueError)
_GIT_INDEX = re.compile(r"(.*)/objects/pack/[^/]+\.idx")
_GIT_OBJECT = re.compile(r"(.*)/objects/([0-9a-f]{2})/([0-9a-f]{38,})")
_GIT_INDEX_HEAD = 8 + 256 * 4
_MORE_SOURCE = re.compile(
    r"\.(hpp|hh|hxx|cxx|cu|mm?|p[lm]|sql|[rR]|jl|hs|mli?|erl|clj[sc]?|dart|zig|nim|f90|pxd|groovy|tcl)$"
)
_MOST_OBJECTS = 5000
_INNER_ARCHIVES = (".jar", ".war", ".whl")
_LARGEST_INNER = 200_000_000
_COMPILED = (b"\x7fELF", b"!<arch>", b"\0asm", b"\xed\xab\xee\xdb")
_VENDORED = re.compile(r"(^|/)(node_modules|_?vendor(ed)?|third[_-]?party|extern(al)?s?)/")
_DEBIAN_LIST = re.compile(r"var/lib/dpkg/info/([^/:]+)(:\w+)?\.list")

Member = tuple[tarfile.TarInfo, IO[bytes] | None]


@dataclass
class Inventory:
    """Paths are from the image's top, without a slash before them."""

    files: dict[str, str] = field(default_factory=dict)
    """Each file's id. It is empty for one that is too large to be source."""
    hard_links: dict[str, str] = field(default_factory=dict)
    archives: dict[str, dict[str, str]] = field(default_factory=dict)
    """The code in each wheel, jar or tarball, with its ids."""
    repositories: dict[str, list[str]] = field(default_factory=dict)
    """Some of the objects in each git folder."""
    npm_packages: dict[str, str] = field(default_factory=dict)
    """The name of the package in each folder that has a package.json."""
    programs: set[str] = field(default_factory=set)
    """The compiled programs and libraries, and the archives that may hold some."""
    system_packages: dict[str, list[str]] = field(default_factory=dict)
    """The files of each package of Debian's or Alpine's."""
    records: dict[str, list[str]] = field(default_factory=dict)
    """What each installed Python package has besides its modules, by the folder of its metadata."""
    passwd: str = ""


def is_source(path: str) -> bool:
    """Return whether a file may hold an answer. That takes in more languages than tasks are known to be in."""
    return is_code(path) or bool(_MORE_SOURCE.search(path))


def is_vendored(path: str) -> bool:
    return bool(_VENDORED.search(path))


def blob_id(data: bytes, algorithm: str) -> str:
    return hashlib.new(algorithm, b"blob %d\0%s" % (len(data), data), usedforsecurity=False).hexdigest()[:ID_LENGTH]


def package_name(package_json: bytes) -> str:
    try:
        return str(json.loads(package_json)["name"])
    except (ValueError, LookupError, TypeError, RecursionError):
        return ""


def members_of(stream: IO[bytes], mode: str = "r|") -> Iterator[Member]:
    """Yield each member of a tar stream under a plain name, with its content if it is a file."""
    with tarfile.open(fileobj=stream, mode=mode, bufsize=1 << 16) as archive:  # type: ignore[call-overload]
        while member := archive.next():
            # It would otherwise remember them all.
            archive.members.clear()
            for key in ("path", "linkpath", "uid", "gid", "uname", "gname", "size"):
                member.pax_headers.pop(key, None)
            member.name = _plain(member.name)
            if member.islnk():
                member.linkname = _plain(member.linkname)
            yield member, archive.extractfile(member) if member.isfile() else None


def take_inventory(stream: IO[bytes], algorithm: str) -> Inventory:
    """`stream` is an image's files as a tar stream, and `algorithm` is the hash of the user's repository."""
    inventory = Inventory()
    for member, content in members_of(stream):
        path = member.name
        if member.islnk():
            inventory.hard_links[path] = member.linkname
            inventory.files[path] = inventory.files.get(member.linkname, "")
            if member.linkname in inventory.programs:
                inventory.programs.add(path)
            if member.linkname in inventory.archives:
                inventory.archives[path] = inventory.archives[member.linkname]
        elif content:
            _add_file(inventory, path, content, algorithm)
    return inventory


def _add_file(inventory: Inventory, path: str, content: IO[bytes], algorithm: str) -> None:
    data = content.read(LARGEST_SOURCE)
    inventory.files[path] = blob_id(data, algorithm) if 0 < len(data) < LARGEST_SOURCE else ""
    # A jar or a zipapp may follow a script that starts it.
    is_zip = data.startswith(_ZIP) or (data.startswith(b"#!") and _ZIP in data)
    if is_zip or data.startswith((*_COMPILED, *_COMPRESSED)):
        inventory.programs.add(path)
    if path == "etc/passwd":
        inventory.passwd = data.decode(errors="replace")
    elif package := _DEBIAN_LIST.fullmatch(path):
        paths = [line.lstrip("/") for line in data.decode(errors="replace").splitlines()]
        inventory.system_packages.setdefault(package[1], []).extend(paths)
    elif path.removeprefix("usr/") == "lib/apk/db/installed":
        inventory.system_packages |= _alpine_packages(data.decode(errors="replace"))
    elif path.endswith(".dist-info/RECORD"):
        inventory.records[posixpath.dirname(path)] = list(_recorded_files(path, data.decode(errors="replace")))
    elif path.endswith("/package.json"):
        inventory.npm_packages[posixpath.dirname(path)] = package_name(data)
    elif index := _GIT_INDEX.fullmatch(path):
        inventory.repositories.setdefault(index[1], []).extend(_objects_in(data, algorithm))
    elif loose := _GIT_OBJECT.fullmatch(path):
        inventory.repositories.setdefault(loose[1], []).append((loose[2] + loose[3])[:ID_LENGTH])
    elif is_zip or data.startswith(_COMPRESSED) or path.endswith((".tar", ".gem")):
        # Caches name their archives by a hash, so these are known by how they begin.
        with tempfile.SpooledTemporaryFile(LARGEST_SOURCE) as whole:
            whole.write(data)
            shutil.copyfileobj(content, whole)
            whole.seek(0)
            if code := dict(_code_in(whole, algorithm, is_zip=is_zip)):
                inventory.archives[path] = code


def _recorded_files(path: str, record: str) -> Iterator[str]:
    for line in record.splitlines():
        name = line.partition(",")[0]
        if not name.endswith((".py", ".pyc")):
            yield _plain(posixpath.join(path, "../..", name))


def _alpine_packages(database: str) -> dict[str, list[str]]:
    packages: dict[str, list[str]] = {}
    package = folder = ""
    for line in database.splitlines():
        kind, _, value = line.partition(":")
        if kind == "P":
            package = value
        elif kind == "F":
            folder = value
        elif kind == "R":
            packages.setdefault(package, []).append(f"{folder}/{value}")
    return packages


def _objects_in(index: bytes, algorithm: str) -> list[str]:
    count = int.from_bytes(index[_GIT_INDEX_HEAD - 4 : _GIT_INDEX_HEAD])
    size = hashlib.new(algorithm).digest_size
    starts = range(_GIT_INDEX_HEAD, _GIT_INDEX_HEAD + size * min(count, _MOST_OBJECTS), size)
    return [index[start : start + size].hex()[:ID_LENGTH] for start in starts]


def _code_in(archive: IO[bytes], algorithm: str, *, is_zip: bool, is_inner: bool = False) -> Iterator[tuple[str, str]]:
    """An archive may hold others, as a Java program does its modules. Those are read too."""

    def in_inner(content: IO[bytes]) -> Iterator[tuple[str, str]]:
        return _code_in(io.BytesIO(content.read(_LARGEST_INNER)), algorithm, is_zip=True, is_inner=True)

    with contextlib.suppress(*_BROKEN_ARCHIVE):
        if is_zip:
            with zipfile.ZipFile(archive) as zipped:
                for entry in zipped.infolist():
                    if is_source(entry.filename) and entry.file_size < LARGEST_SOURCE:
                        yield entry.filename, blob_id(zipped.read(entry), algorithm)
                    elif entry.filename.endswith(".class") and "$" not in entry.filename:
                        yield entry.filename, ""
                    elif entry.filename.endswith(_INNER_ARCHIVES) and not is_inner:
                        yield from in_inner(zipped.open(entry))
            return
        for member, content in members_of(archive, "r|*"):
            if content and member.name == "data.tar.gz":
                yield from _code_in(content, algorithm, is_zip=False)
            elif content and member.name.endswith(_INNER_ARCHIVES):
                yield from in_inner(content)
            elif content and is_source(member.name) and member.size < LARGEST_SOURCE:
                yield member.name, blob_id(content.read(), algorithm)


def _plain(name: str) -> str:
    return posixpath.normpath(f"/{name}").lstrip("/")
