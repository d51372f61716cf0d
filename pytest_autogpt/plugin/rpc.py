"""Calling the controller's services from an xdist worker, over an execnet channel."""

import contextlib
import marshal
import os
import queue
import threading
import traceback
from collections.abc import Callable, Generator
from functools import cache
from typing import Any, cast, get_type_hints

import execnet
import msgspec
import pytest

from pytest_autogpt.core.errors import AutogptError
from pytest_autogpt.run.coordinator import RunCoordinator
from pytest_autogpt.run.plan import Plan

CHANNEL = "autogpt_channel"

_ASK_FOR_PLAN = b"plan"
_SERVICES: dict[str, type] = get_type_hints(RunCoordinator)


def _pack(value: object) -> bytes:
    # marshal carries bytes, and the lone surrogates of odd file names, which execnet cannot.
    return marshal.dumps(msgspec.to_builtins(value, builtin_types=(bytes,)), 4)


def _unpack(value: object, kind: Any) -> Any:
    return msgspec.convert(value, kind, builtin_types=(bytes,))


@cache
def _signature(service: str, method: str) -> dict[str, Any]:
    return get_type_hints(getattr(_SERVICES[service], method))


def serve(coordinator: RunCoordinator, plan: Plan, channel: execnet.Channel) -> None:
    """Send one worker the plan, and answer it until it is gone."""

    def answer(request: bytes) -> tuple[bool, object]:
        if request == _ASK_FOR_PLAN:
            return True, plan
        service, method, packed_args = marshal.loads(request)
        try:
            function = getattr(getattr(coordinator, service), method)
            kinds = _signature(service, method).values()
            args = [_unpack(arg, kind) for arg, kind in zip(packed_args, kinds, strict=False)]
            return True, function(*args)
        except (AutogptError, OSError) as error:
            return False, str(error)
        except Exception:
            return False, traceback.format_exc()

    def loop() -> None:
        with contextlib.suppress(EOFError, OSError, execnet.RemoteError):
            while True:
                request = channel.receive()
                channel.send(_pack(answer(request)))
        coordinator.release()

    threading.Thread(target=loop, daemon=True).start()


class Connection:
    """A worker's end of the channel. It is also a plugin, to know when an item is running."""

    def __init__(self, channel: execnet.Channel) -> None:
        self._channel = channel
        self._replies: queue.SimpleQueue[bytes | None] = queue.SimpleQueue()
        self._closed = False
        self._in_item = False
        channel.setcallback(self._receive, endmarker=None)

    def plan(self) -> Plan:
        return cast(Plan, self.call(_ASK_FOR_PLAN, Plan))

    def coordinator(self) -> RunCoordinator:
        """Return a coordinator whose services pass each call on to the controller's."""
        services: dict[str, Any] = {name: _RemoteService(self, name) for name in _SERVICES}
        return RunCoordinator(**services)

    def call(self, request: bytes, returns: object) -> object:
        reply = None
        if not self._closed:
            # Stays set if we are interrupted, since the next reply would then be for this call.
            self._closed = True
            with contextlib.suppress(OSError):
                self._channel.send(request)
                reply = self._replies.get()
        if reply is None:
            raise AutogptError("The connection to the controller is lost.")
        self._closed = False
        succeeded, value = marshal.loads(reply)
        if not succeeded:
            raise AutogptError(value)
        return _unpack(value, returns)

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_protocol(self) -> Generator[None, object, object]:
        self._in_item = True
        try:
            return (yield)
        finally:
            self._in_item = False

    def _receive(self, reply: bytes | None) -> None:
        self._replies.put(reply)
        if reply is None and self._in_item:
            # The controller is dead. An agent that went on would be paid for, and then run again.
            os._exit(1)


class _RemoteService:
    def __init__(self, connection: Connection, name: str) -> None:
        self._connection = connection
        self._name = name

    def __getattr__(self, method: str) -> Callable[..., object]:
        if method.startswith("_") or not hasattr(_SERVICES[self._name], method):
            raise AttributeError(method)
        returns = _signature(self._name, method)["return"]

        def call_remotely(*args: object) -> object:
            request = _pack((self._name, method, args))
            return self._connection.call(request, returns)

        return call_remotely
