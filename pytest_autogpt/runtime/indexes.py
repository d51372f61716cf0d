"""The package indexes that a project may use, and the user's settings for them without their logins."""

import configparser
import contextlib
import os
import re
import sys
import xml.etree.ElementTree as ET
from collections.abc import Iterator
from pathlib import Path

import platformdirs
import tomli
import tomlkit

from pytest_autogpt.core.errors import SetupError
from pytest_autogpt.core.hosts import hosts_in, without_logins

PUBLIC_INDEXES = (
    *("pypi.org", "files.pythonhosted.org", "registry.npmjs.org", "registry.yarnpkg.com", "rubygems.org"),
    *("proxy.golang.org", "sum.golang.org", "crates.io", "index.crates.io", "static.crates.io"),
    *("repo.maven.apache.org", "repo1.maven.org", "plugins.gradle.org", "plugins-artifacts.gradle.org"),
    *("services.gradle.org", "maven.google.com", "dl.google.com", "conda.anaconda.org"),
)
INDEX_VARIABLES = (
    *("PIP_INDEX_URL", "PIP_EXTRA_INDEX_URL", "PIP_NO_INDEX", "PIP_TRUSTED_HOST", "PIP_DISABLE_PIP_VERSION_CHECK"),
    *("UV_INDEX", "UV_INDEX_URL", "UV_DEFAULT_INDEX", "UV_EXTRA_INDEX_URL", "UV_INDEX_STRATEGY", "UV_OFFLINE"),
    *("UV_NATIVE_TLS", "npm_config_registry", "NPM_CONFIG_REGISTRY", "GOPROXY", "GOPRIVATE", "GONOSUMDB", "GOSUMDB"),
)

_PIP_KEYS = ("index-url", "extra-index-url", "no-index", "find-links", "trusted-host", "cert")
_NPM_LINE = re.compile(r"^((?:@[\w.-]+:)?registry|cafile|nodedir)\s*=.*", re.MULTILINE)
_GO_LINE = re.compile(r"^(GOPROXY|GOPRIVATE|GONOSUMDB|GOSUMDB|GOFLAGS|GOTOOLCHAIN)=(.*)", re.MULTILINE)
_UV_KEYS = ("index", "index-url", "extra-index-url", "index-strategy", "native-tls")
_CARGO_KEYS = {"source": ("replace-with", "registry"), "registries": ("index",)}


def index_hosts() -> tuple[str, ...]:
    """Return the public indexes, and those that the user's settings name."""
    settings = [*settings_without_logins().values(), *go_settings().values()]
    variables = [os.environ.get(name, "") for name in INDEX_VARIABLES]
    return (*(f"{name}:443" for name in PUBLIC_INDEXES), *hosts_in(*settings, *variables))


def settings_without_logins() -> dict[str, str]:
    """Return the files that tell package managers where their indexes are, by their path in a home folder."""
    files = {
        ".config/pip/pip.conf": _for_pip(),
        ".config/uv/uv.toml": _for_uv(),
        ".npmrc": "\n".join(line[0] for line in _NPM_LINE.finditer(_text(Path.home() / ".npmrc"))),
        ".cargo/config.toml": _for_cargo(),
        ".m2/settings.xml": _for_maven(),
    }
    return {path: without_logins(text) for path, text in files.items() if text}


def go_settings() -> dict[str, str]:
    """Return what ``go env -w`` has stored, as variables."""
    text = _text(Path(platformdirs.user_config_dir("go"), "env"))
    return {name: without_logins(value.strip()) for name, value in _GO_LINE.findall(text)}


def pip_options() -> dict[str, str]:
    """Return pip's options, from its files and then from its variables."""
    parser = configparser.RawConfigParser(strict=False)
    folders = ["/etc/xdg/pip", "/etc", "~/.pip", platformdirs.user_config_dir("pip"), "~/.config/pip", sys.prefix]
    files = [Path(folder, "pip.conf").expanduser() for folder in folders]
    try:
        parser.read([*files, os.environ.get("PIP_CONFIG_FILE", "")])
    except configparser.Error as error:
        raise SetupError(f"pip's settings cannot be read: {error}") from None

    options = {}
    for section in ("global", "install"):
        if parser.has_section(section):
            for key, value in parser[section].items():
                options[key.replace("_", "-")] = value
    for name, value in os.environ.items():
        if name.startswith("PIP_"):
            key = name.removeprefix("PIP_").lower().replace("_", "-")
            options[key] = value
    return options


def _text(file: Path) -> str:
    try:
        return file.read_text("utf-8-sig", "replace")
    except OSError:
        return ""


def _table(file: Path) -> dict[str, object]:
    """A file that its own tool cannot read sets nothing."""
    try:
        return tomli.loads(_text(file))
    except tomli.TOMLDecodeError:
        return {}


def _for_pip() -> str:
    options = {}
    with contextlib.suppress(SetupError):
        options = pip_options()
    lines = [f"{key} = {' '.join(options[key].split())}\n" for key in _PIP_KEYS if key in options]
    return "".join(["[global]\n", *lines]) if lines else ""


def _for_uv() -> str:
    table = _table(Path(os.environ.get("XDG_CONFIG_HOME") or Path.home() / ".config", "uv/uv.toml"))
    return tomlkit.dumps({key: table[key] for key in _UV_KEYS if key in table})


def _for_cargo() -> str:
    table = _table(Path(os.environ.get("CARGO_HOME") or Path.home() / ".cargo", "config.toml"))
    kept: dict[str, dict[str, object]] = {}
    for section, keys in _CARGO_KEYS.items():
        for name, entry in _tables_in(table.get(section)):
            kept.setdefault(section, {})[name] = {key: entry[key] for key in keys if key in entry}
    return tomlkit.dumps(kept)


def _tables_in(section: object) -> Iterator[tuple[str, dict[str, object]]]:
    if isinstance(section, dict):
        yield from ((name, entry) for name, entry in section.items() if isinstance(entry, dict))


def _for_maven() -> str:
    try:
        settings = ET.parse(Path.home() / ".m2/settings.xml").getroot()
    except (OSError, ET.ParseError):
        return ""
    for element in settings.iter():
        element.tag = element.tag.rpartition("}")[2]
    kept = ET.Element("settings")
    kept.extend(child for child in settings if child.tag in ("mirrors", "profiles", "activeProfiles", "offline"))
    for profile in kept.iter("profile"):
        # A profile's properties are where passphrases are kept.
        profile[:] = [child for child in profile if child.tag != "properties"]
    return ET.tostring(kept, encoding="unicode")
