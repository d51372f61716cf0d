"""The variables of a container: the image's, and those of the user's that mean something there."""

import os
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from urllib.parse import urlsplit

from pytest_autogpt.runtime.container.image import Image
from pytest_autogpt.runtime.indexes import INDEX_VARIABLES, pip_options
from pytest_autogpt.runtime.seal.variables import matches
from pytest_autogpt.runtime.toolchains import CERTIFICATES, MANAGERS, PLACES

_USUAL_PATH = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"
_OF_THIS_MACHINE = (
    *("PATH", "SHELL", "USER", "LOGNAME", "TMPDIR", "LANG", "LANGUAGE", "LC_*", "XDG_*", "SSL_CERT_DIR"),
    *("CC", "CXX", "CFLAGS", "CXXFLAGS", "CPPFLAGS", "LDFLAGS", "CGO_ENABLED", "GOTOOLCHAIN", "RUSTFLAGS"),
    *("RUSTUP_TOOLCHAIN", "PYENV_VERSION", *MANAGERS),
    *(name for name in PLACES if name not in CERTIFICATES and not name.endswith("FIND_LINKS")),
)
_NOT_THE_IMAGES = ("HOME", "HOSTNAME", "PYTHONPATH", "VIRTUAL_ENV", "TMPDIR", "container")
"""A snapshot has its own."""


def of_image(image: Image) -> dict[str, str]:
    login = image.design.account.login
    variables = {"PATH": _USUAL_PATH, "LANG": "C.UTF-8", "USER": login, "LOGNAME": login}
    if "bash" in image.programs:
        variables["SHELL"] = image.programs["bash"]
    variables |= image.managers | image.design.source.variables
    return {name: value for name, value in variables.items() if name not in _NOT_THE_IMAGES}


def in_container(users: Mapping[str, str], image: Image, pass_env: Sequence[str]) -> dict[str, str]:
    """The image's value goes before the user's, unless it is empty or the config asks for the user's by name."""
    portable = {name: value for name, value in users.items() if not matches(name, _OF_THIS_MACHINE)}
    asked_for = {name: value for name, value in portable.items() if matches(name, pass_env)}
    images = {name: value for name, value in of_image(image).items() if value or name not in portable}
    return portable | images | asked_for


def back_on_host(variables: Mapping[str, str], inside: Mapping[str, str], users: Mapping[str, str]) -> dict[str, str]:
    """Return a snapshot's variables for a command on this machine. They were made from `inside`."""
    added = {name: value for name, value in variables.items() if value != inside.get(name)}
    kept = {name: value for name, value in users.items() if name in variables or name not in inside}
    for name in ("PATH", "VIRTUAL_ENV"):
        added.pop(name, None)
    return kept | added


def without_places(variables: Mapping[str, str], users: Mapping[str, str]) -> dict[str, str]:
    """Leave out the user's variables that name a cache or another folder of this machine."""
    return {
        name: value
        for name, value in variables.items()
        if value != users.get(name) or not value.startswith("/") or name in (*CERTIFICATES, "PATH") or "LINKS" in name
    }


def certificates(variables: Mapping[str, str]) -> list[Path]:
    """Return the user's own certificates, without which a company's proxy cannot be used."""
    names = [os.environ.get(name, "") for name in CERTIFICATES if variables.get(name) == os.environ.get(name)]
    return [Path(name) for name in [*names, pip_options().get("cert", "")] if os.path.isfile(name)]


def local_indexes() -> Iterator[Path]:
    """Yield the folders that the user's settings name as package indexes."""
    pip = pip_options()
    values = [pip.get(key, "") for key in ("index-url", "extra-index-url", "find-links")]
    values += [os.environ.get(name, "") for name in (*INDEX_VARIABLES, "UV_FIND_LINKS")]
    for word in " ".join(values).replace(",", " ").split():
        if word.startswith(("/", "file://")):
            folder = Path(urlsplit(word).path)
            # An index's pages lead to files beside it.
            yield folder.parent if folder.name == "simple" else folder
