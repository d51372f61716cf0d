"""A program that starts add-ons with no agent, inside the seal, and prints what came of each.

It runs on a snapshot's Python, so it uses only the standard library of any Python 3.
"""

from __future__ import annotations

import contextlib
import json
import os
import re
import shutil
import signal
import subprocess
import sys
import tempfile
import threading
import urllib.error
import urllib.request
from collections.abc import Iterator
from typing import IO, Any

SERVER_SECONDS = 60
HOOK_SECONDS = 10

_EVENT_STREAM_PREFIX = re.compile(rb"^data:")
_VARIABLE = re.compile(r"\$\{(\w+)(?::-([^}]*))?\}")
_HELLO = {"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": {"name": "autogpt", "version": "1"}}
_INITIALIZE = {"jsonrpc": "2.0", "id": 1, "method": "initialize", "params": _HELLO}
_INITIALIZED = {"jsonrpc": "2.0", "method": "notifications/initialized"}
_LIST_TOOLS = {"jsonrpc": "2.0", "id": 2, "method": "tools/list"}
_SHELL = shutil.which("bash") or "sh"


def _try_server(server: dict[str, Any]) -> dict[str, Any]:
    """Return the size of what a server tells the model, or its error, or the variables that it lacks."""
    named = _VARIABLE.finditer(json.dumps(server))
    missing = sorted({name[1] for name in named if name[2] is None and name[1] not in os.environ})
    if missing:
        return {"missing": missing}
    try:
        if server["url"]:
            hello, tools = _ask_by_http(server)
        else:
            hello, tools = _ask_by_pipe(server)
    except (OSError, ValueError) as error:
        return {"error": str(error)}
    return {"size": len(json.dumps(tools.get("tools", ""))) + len(hello.get("instructions") or "")}


def _expanded(text: str) -> str:
    return _VARIABLE.sub(lambda name: os.environ.get(name[1]) or name[2] or "", text)


def _ask_by_pipe(server: dict[str, Any]) -> tuple[Any, Any]:
    if not server["argv"]:
        raise ValueError("it has neither a command nor a url")
    argv = list(map(_expanded, server["argv"]))
    env = {**os.environ, **{name: _expanded(value) for name, value in server["env"].items()}}
    with tempfile.TemporaryFile() as errors:
        running = _running(argv, SERVER_SECONDS, errors, env, _expanded(server["cwd"]))
        with running as process, contextlib.suppress(BrokenPipeError, EOFError):
            hello = _exchange(process, _INITIALIZE)
            if "result" not in hello:
                raise ValueError(f"it answered {hello.get('error')}")
            return hello["result"], _exchange(process, _INITIALIZED, _LIST_TOOLS).get("result", {})
        raise ValueError(_last_lines(errors) or f"it ended, or gave no answer in {SERVER_SECONDS} seconds")


def _exchange(process: subprocess.Popen[bytes], *messages: dict[str, Any]) -> Any:
    assert process.stdin
    assert process.stdout
    process.stdin.write("".join(json.dumps(message) + "\n" for message in messages).encode())
    process.stdin.flush()
    return _reply_among(process.stdout, messages[-1])


def _reply_among(lines: IO[bytes], request: dict[str, Any]) -> Any:
    for line in lines:
        with contextlib.suppress(ValueError):
            reply = json.loads(_EVENT_STREAM_PREFIX.sub(b"", line))
            if isinstance(reply, dict) and reply.get("id") == request["id"] and "method" not in reply:
                return reply
    raise EOFError


def _ask_by_http(server: dict[str, Any]) -> tuple[Any, Any]:
    url = _expanded(server["url"])
    headers = {name: _expanded(value) for name, value in server["headers"].items()}
    headers.update({"Content-Type": "application/json", "Accept": "application/json, text/event-stream"})
    headers.setdefault("User-Agent", "autogpt")

    def send(message: dict[str, Any] | None) -> Any:
        body = json.dumps(message).encode() if message else None
        with urllib.request.urlopen(urllib.request.Request(url, body, headers), timeout=SERVER_SECONDS) as response:
            if response.headers["Mcp-Session-Id"]:
                headers["Mcp-Session-Id"] = response.headers["Mcp-Session-Id"]
            if not message or "id" not in message:
                return {}
            if response.headers.get_content_type() == "application/json":
                return json.load(response).get("result", {})
            with contextlib.suppress(EOFError):
                return _reply_among(response, message).get("result", {})
            raise ValueError("it does not speak MCP")

    try:
        hello = send(_INITIALIZE)
    except urllib.error.HTTPError as error:
        if error.code not in (400, 404, 405):
            raise
        # The older transport begins with a stream. That it opens is enough.
        return send(None), {}
    send(_INITIALIZED)
    return hello, send(_LIST_TOOLS)


def _try_program(name: str) -> dict[str, Any]:
    if subprocess.run([_SHELL, "-c", 'command -v "$0"', name], capture_output=True).returncode:
        return {"error": f"{name} is not on a trial's PATH"}
    return {}


def _try_hook(hook: dict[str, Any]) -> dict[str, Any]:
    """Run a hook on a made-up event. One that is still at work when its time is up has started well."""
    with tempfile.TemporaryFile() as errors:
        with _running([_SHELL, "-c", hook["command"]], HOOK_SECONDS, errors, dict(os.environ), ".") as process:
            process.communicate(json.dumps(hook["event"]).encode())
        return {"status": max(process.returncode, 0), "output": _last_lines(errors)}


@contextlib.contextmanager
def _running(
    argv: list[str], seconds: float, errors: IO[bytes], env: dict[str, str], cwd: str
) -> Iterator[subprocess.Popen[bytes]]:
    pipe = subprocess.PIPE
    process = subprocess.Popen(argv, stdin=pipe, stdout=pipe, stderr=errors, env=env, cwd=cwd, start_new_session=True)

    def end() -> None:
        with contextlib.suppress(OSError):
            os.killpg(process.pid, signal.SIGKILL)

    timer = threading.Timer(seconds, end)
    timer.start()
    try:
        yield process
    finally:
        timer.cancel()
        # A server that is told of the end in the usual way removes its locks.
        with contextlib.suppress(OSError, ValueError, subprocess.TimeoutExpired):
            process.communicate(timeout=1)
        end()
        process.wait()


def _last_lines(errors: IO[bytes]) -> str:
    errors.seek(max(0, errors.seek(0, os.SEEK_END) - 600))
    return errors.read().decode(errors="replace").strip()


if __name__ == "__main__":
    _TRIES: dict[str, Any] = {"server": _try_server, "program": _try_program, "hook": _try_hook}
    variables, tries = json.load(sys.stdin)
    for name, value in variables.items():
        os.environ.setdefault(name, value)
    print(json.dumps([_TRIES[kind](subject) for kind, subject in tries]))
