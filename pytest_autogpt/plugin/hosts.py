"""xdist workers that start outside the repository: what they are told, and going on when their host dies."""

import argparse
import os
import re
from collections.abc import Callable, Generator, Iterator, Sequence
from dataclasses import replace
from importlib.metadata import version
from pathlib import Path
from typing import Any

import execnet
import pytest

from pytest_autogpt.core.options import PREFIX

LAST_FAILED = "autogpt_last_failed"

_ASK_VERSION = """
try:
    from importlib.metadata import version
    channel.send(version("pytest-autogpt"))
except Exception:
    channel.send("")
"""
_LOCAL_OPTIONS = ("-c", "--config-file", "--rootdir", "--confcutdir", "--basetemp", f"{PREFIX}repo")
_UNREACHABLE = (execnet.HostNotFound, EOFError, OSError)


class Hosts:
    def __init__(self, config: pytest.Config, warn: Callable[[str], None]) -> None:
        self.config = config
        self._warn = warn
        self._invocation = config.invocation_params
        self._ready: set[object] = set()

    @pytest.hookimpl(wrapper=True)
    def pytest_sessionstart(self) -> Generator[None]:
        try:
            self._drop_unreachable()
            return (yield)
        except (execnet.HostNotFound, EOFError) as error:
            raise pytest.UsageError(
                f"A worker could not be started ({error}). Check that `ssh HOST python --version` works without a "
                "password, and name another Python with --tx ssh=HOST//python=PATH."
            ) from None

    @pytest.hookimpl(optionalhook=True)
    def pytest_xdist_setupnodes(self) -> None:
        # xdist replaces a dead worker on the same host, and ends the whole run if it cannot. It has no hook for that.
        session = self.config.pluginmanager.getplugin("dsession")
        replace_worker = session._clone_node

        def replace_if_possible(node: Any) -> None:
            if node not in self._ready:
                # Its replacement would fail in the same way, for ever.
                raise pytest.UsageError(
                    f"The worker {_name(node.gateway.spec)} failed while starting; the cause is above. Options that a "
                    "conftest adds, or a plugin that it lacks, cannot be used with it."
                )
            try:
                replace_worker(node)
            except _UNREACHABLE:
                self._warn(f"Lost the worker {_name(node.gateway.spec)}, and went on without it.")
                session.shuttingdown = all(other.shutting_down for other in session.sched.nodes)

        session._clone_node = replace_if_possible

    @pytest.hookimpl(optionalhook=True)
    def pytest_xdist_newgateway(self, gateway: execnet.Gateway) -> None:
        """Check a host, and make the controller's arguments portable before xdist passes them on."""
        self.config.invocation_params = self._invocation
        if gateway.spec.popen and not gateway.spec.chdir:
            return
        _require_same_version(gateway)
        option = self.config.option
        args = (*_portable(self._invocation.args, option.file_or_dir), *_options_to_repeat(option))
        self.config.invocation_params = replace(self._invocation, args=args, plugins=None)

    @pytest.hookimpl(optionalhook=True)
    def pytest_configure_node(self, node: Any) -> None:
        cache = getattr(self.config, "cache", None)
        last_failed = []
        if cache:
            last_failed = list(cache.get("cache/lastfailed", {}))
        node.workerinput[LAST_FAILED] = last_failed

    @pytest.hookimpl(optionalhook=True)
    def pytest_testnodeready(self, node: Any) -> None:
        self._ready.add(node)

    def _drop_unreachable(self) -> None:
        """Leave out the hosts that do not answer, so that a run which has lost one can be repeated as it is."""
        option = self.config.option
        specs = {}
        for text in getattr(option, "tx", ()):
            without_count = re.sub(r"^\d+\*", "", text)
            specs[text] = execnet.XSpec(without_count)
        if len(specs) < 2 or option.collectonly:
            return
        down = [text for text, spec in specs.items() if spec.ssh and not _answers(spec)]
        if len(down) < len(specs):
            option.tx = [text for text in option.tx if text not in down]
            for text in down:
                self._warn(f"{_name(specs[text])} cannot be reached, so the run is without it.")


def use_workers_well(config: pytest.Config) -> None:
    """Adjust xdist's options for long, paid items. This must be called before xdist reads them."""
    option = config.option
    if getattr(option, "numprocesses", None):
        # xdist puts -n in place of --tx. Someone who gives both wants both.
        option.tx = [*option.tx, *config.known_args_namespace.tx]
    if getattr(option, "tx", None) and option.dist == "no" and not option.collectonly:
        # Or xdist would ignore the hosts, and every agent would run here.
        option.dist = "load"
    if getattr(option, "maxschedchunk", 1) is None:
        # A trial takes minutes, so a worker should hold as few as it can.
        option.maxschedchunk = 1


def _require_same_version(gateway: execnet.Gateway) -> None:
    theirs = gateway.remote_exec(_ASK_VERSION).receive()
    ours = version("pytest-autogpt")
    if theirs == ours:
        return
    if theirs:
        installed = f"version {theirs} of pytest-autogpt"
    else:
        installed = "no pytest-autogpt"
    raise pytest.UsageError(
        f"The worker {_name(gateway.spec)} has {installed}. "
        f"Install {ours} there, or name the Python that has it with //python=PATH."
    )


def _options_to_repeat(option: argparse.Namespace) -> Iterator[str]:
    """Yield the options that may have come from addopts, which the worker does not have."""
    yield f"{PREFIX}agent={option.autogpt_agent}"
    # No repository is at the root.
    yield f"{PREFIX}repo=/"
    if option.keyword:
        yield f"-k={option.keyword}"
    if option.markexpr:
        yield f"-m={option.markexpr}"
    for name in option.deselect or ():
        yield f"--deselect={name}"
    if getattr(option, "lf", False):
        yield "--lf"
    if getattr(option, "failedfirst", False):
        yield "--ff"


def _name(spec: execnet.XSpec) -> str:
    return str(spec.ssh or spec.id)


def _answers(spec: execnet.XSpec) -> bool:
    group = execnet.Group()
    try:
        group.makegateway(spec)
    except _UNREACHABLE:
        return False
    finally:
        group.terminate(timeout=5)
    return True


def _portable(args: Sequence[str], positional: Sequence[str]) -> list[str]:
    """Return the arguments without this machine's paths, which xdist would refuse and a worker would not find."""
    joined: list[str] = []
    for arg in _with_argument_files_read(args):
        path, separator, item = arg.partition("::")
        if arg in positional:
            if separator:
                joined.append(f"elsewhere/config.toml::{item}")
        elif joined and (joined[-1] in _LOCAL_OPTIONS or os.path.exists(path)):
            joined[-1] += f"={arg}"
        else:
            joined.append(arg)
    return [arg for arg in joined if arg.partition("=")[0] not in _LOCAL_OPTIONS]


def _with_argument_files_read(args: Sequence[str]) -> Iterator[str]:
    for arg in args:
        if arg.startswith("@"):
            yield from Path(arg.removeprefix("@")).read_text().splitlines()
        else:
            yield arg
