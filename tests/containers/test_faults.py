"""What goes wrong with an engine or an image is said as that, and is no agent's failure."""

import os
import signal

import pytest

from pytest_autogpt.core.errors import AutogptError

from support import runs, shop
from support.containers import BASE, Inside, containers, dockerfile, podman, put_before_podman
from support.presets import MEND
from support.repo import eventually

pytestmark = [pytest.mark.containers, pytest.mark.usefixtures("engine")]

CONTAINER = {"runtime": "container", "regression": "none"}


def test_failed_build_shows_its_last_lines_and_runs_no_agent(repo):
    repo.with_task(
        {"Dockerfile": dockerfile("RUN echo No-such-library && false")}, dockerfile="Dockerfile", **CONTAINER
    )
    with pytest.raises(AutogptError, match=r"(?s)Building the image of Dockerfile failed.*\n  No-such-library"):
        runs.bench(repo, repo.agent(shop.MEND))
    assert repo.agent_runs == 0


def test_image_without_python_says_what_to_add(repo):
    repo.with_task({"Dockerfile": dockerfile("RUN rm /usr/bin/python3*")}, dockerfile="Dockerfile", **CONTAINER)
    with pytest.raises(AutogptError, match=r"needs /bin/sh, and Python 3\.7 or newer.*apk add python3"):
        runs.bench(repo, "oracle")


def test_container_that_runs_out_of_memory_is_no_failure(repo, tmp_path, monkeypatch):
    """The kernel's count of kills is played by a file, since the machine's cgroups are left as they are."""
    (tmp_path / "cgroup").mkdir()
    count = tmp_path / "cgroup/memory.events"
    count.write_text("oom_kill 0\n")
    mounts = f'[[ $2 = run ]] && set -- "$1" run --volume={count.parent}:/sys/fs/cgroup "${{@:3}}"'
    put_before_podman(tmp_path, monkeypatch, mounts)
    starves = "echo oom_kill $(date +%s%N) > /sys/fs/cgroup/memory.events; kill -9 $$"
    repo.with_task(image=BASE, **CONTAINER)
    [trial] = runs.bench(repo, Inside(f"{MEND}; {starves}")).trials
    assert trial.verdict.reason == "agent_unavailable"
    assert "ran out of memory" in trial.verdict.detail

    hungry = f"import os\nos.system({starves.replace('$$', '$PPID')!r})\n"
    [trial] = runs.bench(repo, repo.agent(f"{shop.MEND}append('shop/cart.py', {hungry!r})")).trials
    assert trial.verdict.reason == "harness"
    assert "ran out of memory" in trial.verdict.detail


def test_time_limit_and_kill_leave_no_container_and_clean_removes_only_ours(own_engine, repo):
    theirs = podman("create", BASE, "true")[:12]
    repo.with_task({"Dockerfile": dockerfile("ENV OURS=1")}, dockerfile="Dockerfile", **CONTAINER)
    [trial] = runs.bench(repo, Inside("trap '' INT TERM; sleep 600"), timeout=2).trials
    assert trial.run.timed_out
    assert containers() == [theirs]

    repo.configure(dockerfile="Dockerfile", setup_cmd="sleep 600", **CONTAINER)
    run = repo.start("-m", "pytest", "--autogpt-agent=noop")
    assert eventually(lambda: podman("ps", "--quiet"))
    os.killpg(run.pid, signal.SIGKILL)
    run.wait()
    assert eventually(lambda: containers() == [theirs])

    def images():
        return sorted(podman("images", "--noheading", "--format={{.Repository}}").split())

    assert "1 image" in repo.cli("clean")
    assert images() == ["localhost/base", "localhost/pytest-autogpt-built"]
    repo.cli("clean", "--images")
    assert images() == ["localhost/base"]
    assert containers() == [theirs]
