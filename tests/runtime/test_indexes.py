"""Indexes and machines that lack something. The index is a folder of the test's own, with no upload times."""

import sys
import zipfile
from dataclasses import replace
from pathlib import Path

import pytest

from pytest_autogpt.core.errors import SetupError
from pytest_autogpt.runtime.python import uv as uv_module
from pytest_autogpt.runtime.python.dated import DatedEnvironments
from pytest_autogpt.runtime.python.pythons import Pythons
from pytest_autogpt.runtime.python.requirements import find_requirements
from pytest_autogpt.runtime.python.uv import Uv

from support.tools import uv_in

VERSION = "{}.{}".format(*sys.version_info)


@pytest.fixture
def uv(tmp_path, monkeypatch):
    monkeypatch.setenv("AUTOGPT_CACHE_DIR", str(tmp_path / "cache"))
    return uv_in(tmp_path)


@pytest.fixture
def private_index(tmp_path):
    folder = tmp_path / "index/house-lib"
    folder.mkdir(parents=True)
    for version in ("1.0", "2.0"):
        with zipfile.ZipFile(folder / f"house_lib-{version}-py3-none-any.whl", "w") as wheel:
            info = f"house_lib-{version}.dist-info"
            wheel.writestr(f"{info}/METADATA", f"Metadata-Version: 2.1\nName: house-lib\nVersion: {version}\n")
            wheel.writestr(f"{info}/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n")
            wheel.writestr(f"{info}/RECORD", "")
    links = [f'<a href="{path.name}">a</a>' for path in folder.glob("*.whl")]
    (folder / "index.html").write_text("".join(links))
    return folder.parent.as_uri()


def test_undated_package_keeps_its_pin_and_the_others_keep_their_date(uv, private_index):
    wanted = replace(
        find_requirements({}, "", wide=False),
        lines=("house-lib==1.0", "six"),
        indexes=(f"--extra-index-url {private_index}",),
    )
    made = DatedEnvironments().of_tools(wanted, VERSION, ["2023-01-10T00:00:00Z", ""], uv)
    assert {"house-lib==1.0", "six==1.16.0"} <= set(made.pins)
    assert made.undated == ("house-lib",)
    assert made.as_of[:10] == "2023-01-10"


def test_python_that_cannot_be_downloaded_does_not_stop_the_next(uv, monkeypatch):
    asked = []
    really_run = Uv.run

    def run(self, *args):
        if args[:2] != ("python", "install"):
            return really_run(self, *args)
        asked.append(args[-1])
        raise SetupError("No download found for this request")

    monkeypatch.setattr(Uv, "run", run)
    pythons = Pythons()
    for version in ("3.1", "3.2", "3.1"):
        assert pythons.find(version, uv) is None
    assert asked == ["3.1", "3.2"]


def test_uv_caches_in_our_folder_when_home_is_read_only(uv, tmp_path, monkeypatch):
    monkeypatch.delenv("UV_CACHE_DIR")
    monkeypatch.setattr(uv_module.os, "access", lambda path, mode: not Path(path).is_relative_to(Path.home()))
    assert uv.run("cache", "dir").strip() == str(tmp_path / "cache/uv")
