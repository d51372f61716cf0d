"""Calling the controller's coordinator from an xdist worker, over an execnet channel."""

import contextlib
import marshal
import os
import queue
import threading
import traceback
from collections.abc import Callable, Generator
from functools import cache
from typing import Any, get_type_hints

import execnet
import msgspec
import pytest

from pytest_autogpt.core.errors import AutogptError
from pytest_autogpt.plugin.coordinator import RunCoordinator

CHANNEL = "autogpt_channel"


def _pack(value: object) -> bytes:
    # marshal carries bytes, and the lone surrogates of odd file names, which execnet cannot.
    return marshal.dumps(msgspec.to_builtins(value, builtin_types=(bytes,)), 4)


def _unpack(value: object, kind: Any) -> Any:
    return msgspec.convert(value, kind, builtin_types=(bytes,))


@cache
def _signature(method: str) -> dict[str, Any]:
    return get_type_hints(getattr(RunCoordinator, method))


def serve(coordinator: RunCoordinator, channel: execnet.Channel) -> None:
    """Answer one worker until it is gone."""

    def answer(request: bytes) -> tuple[bool, object]:
        method, args = marshal.loads(request)
        try:
            return True, getattr(coordinator, method)(*map(_unpack, args, _signature(method).values()))
        except AutogptError as error:
            return False, str(error)
        except Exception:
            return False, traceback.format_exc()

    def loop() -> None:
        with contextlib.suppress(EOFError, OSError, execnet.RemoteError):
            while True:
                channel.send(_pack(answer(channel.receive())))
        coordinator.release()

    threading.Thread(target=loop, daemon=True).start()


class RemoteCoordinator:
    """Has the methods of RunCoordinator."""

    def __init__(self, channel: execnet.Channel) -> None:
        self._channel = channel
        self._replies: queue.SimpleQueue[bytes | None] = queue.SimpleQueue()
        self._closed = False
        self._in_item = False
        channel.setcallback(self._receive, endmarker=None)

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

    def __getattr__(self, method: str) -> Callable[..., object]:
        if method.startswith("_") or not hasattr(RunCoordinator, method):
            raise AttributeError(method)

        def call(*args: object) -> object:
            reply = None
            if not self._closed:
                # Stays set if we are interrupted, since the next reply would then be for this call.
                self._closed = True
                with contextlib.suppress(OSError):
                    self._channel.send(_pack((method, args)))
                    reply = self._replies.get()
            if reply is None:
                raise AutogptError("The connection to the controller is lost.")
            self._closed = False
            succeeded, value = marshal.loads(reply)
            if not succeeded:
                raise AutogptError(value)
            return _unpack(value, _signature(method)["return"])

        return call
