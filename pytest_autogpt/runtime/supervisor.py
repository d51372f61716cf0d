"""Runs commands, one at a time, and leaves none of their processes behind.

This file is a program of its own, started in a new session so that it outlives a killed pytest. Each line of
standard input holds the orders for one command, and the end of that input means that pytest is gone. It prints
a line when a command's processes have all ended and its status is written.
"""

import contextlib
import ctypes
import json
import os
import select
import signal
import subprocess
import sys
import time
from typing import Any

MARKER = "AUTOGPT_PROCESS_TREE"
STDIN = 0
PR_SET_CHILD_SUBREAPER = 36
INTERRUPT_GRACE_S = 5.0
SIGNALS = (signal.SIGCHLD, signal.SIGINT, signal.SIGTERM, signal.SIGHUP)


class CappedLog:
    """Writes the start of a stream as it comes, and its end when it closes."""

    def __init__(self, path: str, limit: int) -> None:
        self.file = open(path, "wb", buffering=0)  # noqa: SIM115
        self.room = limit // 2
        self.tail_limit = limit // 2 - 100
        self.tail = bytearray()
        self.dropped = 0

    def write(self, data: bytes) -> None:
        head = data[: self.room]
        rest = data[self.room :]
        self.room -= len(head)
        self._write_all(head)
        self.tail += rest
        excess = max(0, len(self.tail) - self.tail_limit)
        del self.tail[:excess]
        self.dropped += excess

    def close(self) -> None:
        if self.dropped:
            self._write_all(b"\n[... %d bytes left out ...]\n" % self.dropped)
        self._write_all(bytes(self.tail))
        self.file.close()

    def _write_all(self, data: bytes) -> None:
        while data:
            written = self.file.write(data)
            data = data[written:]


def read_proc(name: str) -> dict[int, bytes]:
    contents = {}
    for pid in filter(str.isdigit, os.listdir("/proc")):
        with contextlib.suppress(OSError), open(f"/proc/{pid}/{name}", "rb") as file:
            contents[int(pid)] = file.read()
    return contents


def read_environments() -> dict[int, bytes]:
    """Return a text that holds each process's variables, by its id."""
    if sys.platform == "linux":
        environs = read_proc("environ")
    else:
        environs = {}
        listing = subprocess.run(["ps", "-axEww", "-o", "pid=,command="], capture_output=True).stdout
        for line in listing.splitlines():
            columns = line.split(None, 1)
            if len(columns) == 2 and columns[0].isdigit():
                environs[int(columns[0])] = columns[1]
    return environs


def parent_in(stat: bytes) -> int:
    """Return the id of a process's parent, from the contents of its ``stat`` file."""
    fields_after_name = stat.rpartition(b")")[2].split()
    return int(fields_after_name[1])


def kill_marked(token: str) -> None:
    """Kill the processes that inherited the marker variable. This is needed when no subreaper has adopted them."""
    for pid, environ in read_environments().items():
        if f"{MARKER}={token}".encode() in environ:
            with contextlib.suppress(OSError):
                os.kill(pid, signal.SIGKILL)


def kill_adopted() -> None:
    """Kill this process's children until none is left. As each dies, this subreaper adopts its children."""
    while True:
        try:
            if os.waitpid(-1, os.WNOHANG)[0]:
                continue
        except ChildProcessError:
            return
        signalled = False
        for pid, stat in read_proc("stat").items():
            if stat and parent_in(stat) == os.getpid():
                with contextlib.suppress(OSError):
                    os.kill(pid, signal.SIGKILL)
                    signalled = True
        if not signalled:
            return
        time.sleep(0.002)


def signal_group(child: "subprocess.Popen[bytes]", number: int) -> None:
    with contextlib.suppress(OSError):
        os.killpg(child.pid, number)


def wait_for_input(descriptors: list[int], seconds: float) -> list[int]:
    """Return the descriptors that can be read, waiting at most `seconds` for one."""
    ready, _, _ = select.select(descriptors, [], [], seconds)
    return ready


def copy_output(logs: dict[int, CappedLog], ready: list[int]) -> None:
    for descriptor in set(ready) & set(logs):
        if data := os.read(descriptor, 1 << 16):
            logs[descriptor].write(data)
        else:
            logs.pop(descriptor).close()
            os.close(descriptor)


def note_sizes(path: str, folders: list[str]) -> None:
    """Write to `path` how long the files in `folders` are, so that what a command reports later can be told apart."""
    with contextlib.suppress(OSError):
        sizes = {entry.path: entry.stat().st_size for folder in folders for entry in os.scandir(folder)}
        with open(path, "w") as file:
            json.dump(sizes, file)


def watch(child: "subprocess.Popen[bytes]", logs: dict[int, CappedLog], orders: dict[str, Any], signals: int) -> str:
    """Copy the child's output to the logs, and return how it ended: "finished", "timed_out" or "abandoned"."""
    deadline = time.monotonic() + orders["timeout"]
    state = "finished"
    # A sandbox or a launcher dies of an interrupt at once, before the program inside has had its say.
    while child.poll() is None or (state == "timed_out" and logs):
        has_overflowed = any(log.dropped for log in logs.values())
        is_flooding = orders["ends_at_limit"] and state == "finished" and has_overflowed
        if time.monotonic() >= deadline or is_flooding:
            if state == "timed_out":
                break
            note_sizes(orders["interrupted"], orders["watched"])
            # Interrupted agents report what they have spent; killed ones do not.
            signal_group(child, signal.SIGINT)
            deadline = time.monotonic() + INTERRUPT_GRACE_S
            state = "timed_out"
        time_left = max(0, deadline - time.monotonic())
        ready = wait_for_input([STDIN, signals, *logs], min(60, time_left))
        copy_output(logs, ready)
        told_to_stop = signals in ready and set(os.read(signals, 4096)) != {signal.SIGCHLD}
        if (STDIN in ready or told_to_stop) and child.poll() is None:
            if state == "finished":
                return "abandoned"
            return state
    return state


def let_end(child: "subprocess.Popen[bytes]", logs: dict[int, CappedLog], seconds: float) -> None:
    """Ask a command to end, and give it time to clean up."""
    child.terminate()
    deadline = time.monotonic() + seconds
    while child.poll() is None and time.monotonic() < deadline:
        copy_output(logs, wait_for_input(list(logs), 0.05))


def drain_and_close(logs: dict[int, CappedLog]) -> None:
    while logs and (ready := wait_for_input(list(logs), 0.2)):
        copy_output(logs, ready)
    for descriptor, log in logs.items():
        log.close()
        os.close(descriptor)


def write_status(path: str, status: dict[str, Any]) -> None:
    with open(path + ".part", "w") as file:
        json.dump(status, file)
    os.replace(file.name, path)


def supervise(orders: dict[str, Any], signals: int) -> bool:
    """Run one command. Return False if it was abandoned."""
    logs = {}
    sinks = []
    for path in orders["logs"]:
        source, sink = os.pipe()
        logs[source] = CappedLog(path, orders["limit"])
        sinks.append(sink)
    if sys.platform == "linux":
        # An engine's own helpers must be left to finish their work.
        ctypes.CDLL(None).prctl(PR_SET_CHILD_SUBREAPER, not orders["remover"], 0, 0, 0)
    began = time.monotonic()
    with open(orders["stdin"], "rb") as stdin:
        try:
            child = subprocess.Popen(
                orders["argv"],
                cwd=orders["cwd"],
                env={**orders["env"], MARKER: orders["token"]},
                stdin=stdin,
                stdout=sinks[0],
                stderr=sinks[-1],
                start_new_session=True,
            )
        except (OSError, ValueError) as error:
            sys.exit(f"cannot start {orders['argv'][0]}: {error}")
    for sink in sinks:
        os.close(sink)

    state = "abandoned"
    try:
        state = watch(child, logs, orders, signals)
        duration = time.monotonic() - began
        if state == "abandoned" and orders["grace"]:
            let_end(child, logs, orders["grace"])
    finally:
        signal_group(child, signal.SIGKILL)
        child.wait()
        if orders["remover"] and (state != "finished" or child.returncode < 0):
            subprocess.run(orders["remover"], env=orders["env"], stdin=subprocess.DEVNULL, capture_output=True)
        if sys.platform == "linux":
            kill_adopted()
        else:
            kill_marked(orders["token"])
    drain_and_close(logs)

    if state == "abandoned":
        return False
    status = {"exit_code": child.returncode, "timed_out": state == "timed_out", "duration_s": duration}
    write_status(orders["status"], status)
    return True


def main() -> None:
    for line in sys.stdin:
        signals, wake = os.pipe()
        os.set_blocking(wake, False)
        signal.set_wakeup_fd(wake)
        for number in SIGNALS:
            signal.signal(number, lambda *_: None)
        if not supervise(json.loads(line), signals):
            return
        # No signal that was meant for this command may end the next.
        for number in SIGNALS:
            signal.signal(number, signal.SIG_DFL)
        signal.set_wakeup_fd(-1)
        os.close(signals)
        os.close(wake)
        print(flush=True)


if __name__ == "__main__":
    main()
