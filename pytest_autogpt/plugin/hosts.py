"""xdist workers that start outside the repository: what they are told, and going on when their host dies."""

import itertools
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
        theirs, ours = gateway.remote_exec(_ASK_VERSION).receive(), version("pytest-autogpt")
        if theirs != ours:
            raise pytest.UsageError(
                f"The worker {_name(gateway.spec)} has {f'version {theirs} of' if theirs else 'no'} "
                f"pytest-autogpt. Install {ours} there, or name the Python that has it with //python=PATH."
            )
        option = self.config.option
        # These may have come from addopts, which the worker does not have. No repository is at the root.
        given = [
            f"{PREFIX}agent={option.autogpt_agent}",
            f"{PREFIX}repo=/",
            *(f"{flag}={words}" for flag, words in (("-k", option.keyword), ("-m", option.markexpr)) if words),
            *(f"--deselect={name}" for name in option.deselect or ()),
            *(flag for flag, name in (("--lf", "lf"), ("--ff", "failedfirst")) if getattr(option, name, False)),
        ]
        self.config.invocation_params = replace(
            self._invocation, args=(*_portable(self._invocation.args, option.file_or_dir), *given), plugins=None
        )

    @pytest.hookimpl(optionalhook=True)
    def pytest_configure_node(self, node: Any) -> None:
        cache = getattr(self.config, "cache", None)
        node.workerinput[LAST_FAILED] = list(cache.get("cache/lastfailed", {})) if cache else []

    @pytest.hookimpl(optionalhook=True)
    def pytest_testnodeready(self, node: Any) -> None:
        self._ready.add(node)

    def _drop_unreachable(self) -> None:
        """Leave out the hosts that do not answer, so that a run which has lost one can be repeated as it is."""
        option = self.config.option
        specs = {text: execnet.XSpec(re.sub(r"^\d+\*", "", text)) for text in getattr(option, "tx", ())}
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


def _portable(args: Sequence[str], positional: Sequence[str]) -> Iterator[str]:
    """Return the arguments without this machine's paths, which xdist would refuse and a worker would not find."""
    joined: list[str] = []
    from_files = (Path(arg[1:]).read_text().splitlines() if arg.startswith("@") else [arg] for arg in args)
    for arg in itertools.chain.from_iterable(from_files):
        if arg in positional:
            joined += [f"elsewhere/config.toml::{arg.partition('::')[2]}"] * ("::" in arg)
        elif joined and (joined[-1] in _LOCAL_OPTIONS or os.path.exists(arg.partition("::")[0])):
            joined[-1] += f"={arg}"
        else:
            joined.append(arg)
    return (arg for arg in joined if arg.partition("=")[0] not in _LOCAL_OPTIONS)
