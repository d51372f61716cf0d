import os
import signal
import sys

import pytest

from pytest_autogpt.core.errors import AutogptError
from pytest_autogpt.runtime import supervised
from pytest_autogpt.runtime.logs import LOG_LIMIT
from pytest_autogpt.runtime.protocol import Process

from support.repo import eventually, is_running

DAEMON = """
import os, time
if not os.fork():
    os.setsid()
    if not os.fork():
        open("pid.part", "w").write(str(os.getpid()))
        os.rename("pid.part", "pid")
        os.execve("/bin/sleep", ["sleep", "300"], {ENV})
    os._exit(0)
while not os.path.exists("pid"):
    time.sleep(0.01)
"""


def python(folder, code, timeout=60, **options):
    return supervised.run(
        Process(
            purpose="tests",
            argv=[sys.executable, "-c", code],
            cwd=folder,
            env={},
            logs=folder / "logs",
            timeout=timeout,
            **options,
        )
    )


@pytest.mark.skipif(sys.platform != "linux", reason="needs a subreaper")
def test_daemon_with_its_own_session_and_no_variables_is_ended(tmp_path):
    assert python(tmp_path, DAEMON.format(ENV="{}")).ok
    assert not is_running((tmp_path / "pid").read_text())


def test_processes_are_ended_even_if_the_supervisor_is_killed(tmp_path):
    with pytest.raises(AutogptError, match="stopped from outside"):
        python(tmp_path, DAEMON.format(ENV="os.environ") + "time.sleep(0.2); os.kill(os.getppid(), 9)")
    assert eventually(lambda: not is_running((tmp_path / "pid").read_text()), 5)


PARENT = "import os; print(os.getppid())"


def test_one_supervisor_serves_command_after_command_and_keeps_nothing_open(tmp_path):
    first = python(tmp_path, PARENT).stdout
    if sys.platform == "linux":
        open_files = f"/proc/{int(first)}/fd"
    else:
        open_files = tmp_path
    before = len(os.listdir(open_files))
    assert python(tmp_path, "import time; time.sleep(60)", timeout=0.2).timed_out
    assert python(tmp_path, PARENT).stdout == first
    assert len(os.listdir(open_files)) == before


def test_a_signal_to_an_idle_supervisor_does_not_cut_off_the_next_command(tmp_path):
    first = int(python(tmp_path, PARENT).stdout)
    os.kill(first, signal.SIGTERM)
    assert eventually(lambda: not is_running(first), 5)
    assert int(python(tmp_path, PARENT).stdout) != first


def test_timeout_interrupts_first_so_that_last_words_are_kept(tmp_path):
    done = python(tmp_path, "import time\ntry: time.sleep(60)\nexcept KeyboardInterrupt: print('spent 3')", timeout=2)
    assert done.timed_out
    assert done.stdout == b"spent 3\n"


def test_command_that_ignores_the_interrupt_is_killed(tmp_path):
    done = python(tmp_path, "import signal, time; signal.signal(2, signal.SIG_IGN); time.sleep(600)", timeout=2)
    assert done.timed_out
    assert done.exit_code == -9


def test_flood_keeps_its_start_and_end_within_the_limit(tmp_path):
    done = python(tmp_path, "print('first')\nfor _ in range(300): print('x' * 100_000)\nprint('last')")
    assert (tmp_path / "logs/stdout").stat().st_size <= LOG_LIMIT
    assert done.stdout.startswith(b"first\n")
    assert done.stdout.endswith(b"\nlast\n")
    assert b"bytes left out" in done.stdout


def test_input_and_separate_streams(tmp_path):
    done = python(tmp_path, "import sys; print(input()); sys.exit('oops')", stdin="hello\n", split_stderr=True)
    assert done.stdout == b"hello\n"
    assert done.stderr == b"oops\n"
    assert done.exit_code == 1


def test_missing_program_is_named(tmp_path):
    with pytest.raises(AutogptError, match="cannot start /no/such"):
        supervised.run(Process(purpose="tests", argv=["/no/such"], cwd=tmp_path, env={}, logs=tmp_path, timeout=5))
