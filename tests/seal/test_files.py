"""Which files a sealed command can read and write."""

import os
import sys
from dataclasses import replace

import pytest

from pytest_autogpt.core.errors import AutogptError
from pytest_autogpt.core.workspace import cache_root
from pytest_autogpt.runtime import toolchains
from pytest_autogpt.runtime.copies import Releases

from support.presets import write
from support.sealed import Listener, not_in_a_container

SCRIPT = "#!/bin/sh\n"


def install(folder, files):
    write(folder, files)
    for name in files:
        (folder / name).chmod(0o755)


@pytest.mark.parametrize("purpose", ["tests", "setup", "preset"])
def test_nothing_of_the_users_is_read_or_written(place, repo, home, tmp_path, purpose):
    secrets = [".aws/credentials", ".ssh/id_ed25519", ".netrc", ".local/share/keyrings/login", "notes.txt"]
    write(home, dict.fromkeys(secrets, "made-up"))
    write(tmp_path, {"beside.txt": "made-up", "repo/answer.py": "made-up", "repo/.autogpt/data/patch": "made-up"})
    write(cache_root(), {"installs/copy.py": "made-up"})
    other = place({"later.py": "made-up"})
    reads = [*(home / name for name in secrets), "~/.aws/credentials", tmp_path / "beside.txt", repo.path / "answer.py"]
    reads += [repo.path / ".autogpt/data/patch", cache_root() / "installs/copy.py", other.workspace.code / "later.py"]
    reads.append(f"/proc/{os.getpid()}/root{home}/notes.txt")
    here = place()
    folders = [home, repo.path, tmp_path, other.workspace.code, here.workspace.root, here.workspace.logs, sys.prefix]
    tries = [f"grep made-up {path}" for path in reads] + [f"touch {folder}/written && false" for folder in folders]
    assert here.succeeds([*tries, f"grep -a HOME /proc/{os.getpid()}/environ | grep -a UV_CACHE"], purpose) == []
    assert [folder for folder in folders if os.path.exists(f"{folder}/written")] == []


def test_ordinary_work_needs_no_setting(place):
    shared_memory = (
        "from multiprocessing import Lock, shared_memory as m; Lock(); m.SharedMemory(create=True, size=9).unlink()"
    )
    work = [
        "touch a ~/b $TMPDIR/c && mv a $TMPDIR/a",
        "git commit -qm Empty --allow-empty",
        f"{sys.executable} -c '{shared_memory}'",
        f"{sys.executable} -c 'import pty; pty.openpty()'",
        "sleep 9 & kill $!",
        "echo x > /dev/stdout; echo x > /dev/null; head -c1 /dev/urandom; id -un",
    ]
    assert place().succeeds(work) == work


def test_standard_input_signals_and_exit_status_are_as_outside(place):
    here = place()
    assert here.sh("cat /dev/stdin; exit 7", stdin="the prompt").output == "the prompt"
    assert here.sh("exit 7").exit_code == 7
    assert here.sh("yes | head -1").output == "y\n"
    interrupted = here.sh("trap 'echo spent; exit' INT; sleep 30 & wait", timeout=2)
    assert interrupted.timed_out
    assert interrupted.output == "spent\n"


def test_program_that_cannot_start_is_an_error_and_no_finished_run(place):
    here = place()
    with pytest.raises(AutogptError, match="cannot start no-such-program"):
        here.run(["no-such-program"])
    assert not (here.workspace.logs / "status.json").exists()


@not_in_a_container
def test_toolchains_in_the_home_folder_work_without_the_tokens_beside_them(place, home, monkeypatch):
    programs = {
        ".nvm/versions/node/v20/lib/node_modules/tool/cli.js": SCRIPT,
        ".nvm/versions/node/v20/bin/made-up-node": SCRIPT,
        ".cargo/bin/made-up-cargo": f"{SCRIPT}exec $RUSTUP_HOME/toolchains/stable/cargo",
        ".rustup/toolchains/stable/cargo": SCRIPT,
        ".pyenv/shims/made-up-python": f"{SCRIPT}exec $PYENV_ROOT/versions/3.9/python",
        ".pyenv/versions/3.9/python": SCRIPT,
        "dotfiles/bin/made-up-script": SCRIPT,
        "conda/bin/made-up-conda": f"{SCRIPT}ls {home}/conda && cat {home}/conda/lib/a",
        ".local/share/uv/tools/ruff/bin/made-up-ruff": f"{SCRIPT}cat {home}/.local/share/uv/tools/ruff/lib/a",
    }
    install(home, programs)
    secrets = [
        ".cargo/credentials.toml",
        ".nvm/versions/node/v20/etc/npmrc",
        "conda/.condarc",
        "conda/.git/config",
        "conda/conda-meta/state",
        "conda/etc/conda/activate.d/env_vars.sh",
        "dotfiles/ssh/id",
        ".local/share/login",
    ]
    libraries = ["conda/lib/a", ".local/share/uv/tools/ruff/lib/a", ".local/lib/a", "dotfiles/lib/a", ".local/bin/a"]
    write(home, dict.fromkeys([*secrets, *libraries], "_authToken=made-up"))
    (home / ".local/bin/made-up-ruff").symlink_to(home / ".local/share/uv/tools/ruff/bin/made-up-ruff")
    (home / ".nvm/versions/node/v20/bin/made-up-tool").symlink_to("../lib/node_modules/tool/cli.js")
    (home / ".nvm/current").symlink_to("versions/node/v20")
    folders = [".nvm/current/bin", ".cargo/bin", ".pyenv/shims", "conda/bin", "dotfiles/bin", ".local/bin", "."]
    monkeypatch.setenv("PATH", os.pathsep.join([*(str(home / folder) for folder in folders), "/usr/bin:/bin"]))
    monkeypatch.delenv("RUSTUP_HOME")
    monkeypatch.delenv("PYENV_ROOT")
    work = [f"made-up-{name}" for name in ("node", "tool", "cargo", "python", "conda", "ruff", "script")]
    leaks = [*(f"grep made-up {home / name}" for name in secrets), f"echo x >> {home}/.cargo/bin/made-up-cargo"]
    assert place().succeeds([*work, *leaks]) == work


def test_folder_of_the_repository_on_path_stays_hidden(place, repo, monkeypatch):
    install(repo.path, {"bin/answer": SCRIPT, "lib/answer.rb": "x"})
    monkeypatch.setenv("PATH", f"{repo.path}/bin:{os.environ['PATH']}")
    assert place().succeeds(["answer", f"cat {repo.path}/lib/answer.rb"]) == []


def test_named_paths_are_added_also_under_the_new_home(place, home, tmp_path):
    write(home, {".data/rates": "x", ".data/other": "x", "out/a": "x"})
    here = place(sandbox_readable=("~/.data/rates",), sandbox_writable=(str(home / "out"),))
    allowed = ["cat ~/.data/rates", f"cat {home}/.data/rates", "touch ~/out/b"]
    assert here.succeeds([*allowed, f"cat {home}/.data/other", "echo y > ~/.data/rates"]) == allowed
    assert (home / "out/b").exists()


def test_no_socket_of_the_users_is_reached(place, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    code = "import os, socket; os.chdir('{}'); s = socket.socket(socket.AF_UNIX); s.connect('agent.sock')"
    abstract = f"made-up-{os.getpid()}"
    with Listener("agent.sock") as by_path, Listener(f"\0{abstract}") as by_name:
        assert not place().python(code.format(tmp_path)).ok
        assert not place().python(f"import socket; socket.socket(socket.AF_UNIX).connect('\\0{abstract}')").ok
        assert by_path.connections == by_name.connections == 0
        assert place(sandbox_writable=(str(tmp_path),)).python(code.format(tmp_path)).ok


def test_command_agent_has_the_users_files_but_no_answer(place, repo, home, monkeypatch):
    monkeypatch.setenv("MY_AGENT_KEY", "made-up")
    write(home, {"settings/login": "x"})
    write(repo.path, {"answer.py": "x"})
    write(cache_root(), {"installs/copy.py": "x"})
    other = place({"later.py": "x"})
    allowed = ["cat ~/settings/login", "echo x >> ~/settings/state", "test $MY_AGENT_KEY = made-up"]
    answers = [repo.path / "answer.py", cache_root() / "installs/copy.py", other.workspace.code / "later.py"]
    answers.append(f"/proc/{os.getpid()}/root{repo.path}/answer.py")
    tries = [*allowed, *(f"cat {path}" for path in answers), f"touch {repo.path}/written"]
    assert place().succeeds(tries, "agent") == allowed
    assert place(sandbox=True).succeeds([*tries, "touch mine"], "agent") == [allowed[0], allowed[2], "touch mine"]


@not_in_a_container
def test_home_inside_a_folder_of_the_system_is_hidden_all_the_same(place, home, tmp_path, monkeypatch):
    monkeypatch.setattr(toolchains, "SYSTEM", [*toolchains.SYSTEM, str(tmp_path)])
    write(tmp_path, {"program": "x", "home/.ssh/id": "x"})
    tries = [f"grep x {tmp_path}/program", f"grep x {home}/.ssh/id"]
    assert place().succeeds(tries) == tries[:1]


@not_in_a_container
def test_releases_in_toolchains_are_hidden_and_the_folders_above_them_can_be_listed(place, home, monkeypatch):
    releases = [".local/lib/python3.9/site-packages/shop/cart.py", "node/lib/node_modules/shop/index.js"]
    others = [".local/lib/python3.9/site-packages/other.py", "node/lib/node_modules/other/index.js"]
    write(home, dict.fromkeys([*releases, *others, ".local/bin/a", "node/bin/a"], "x"))
    monkeypatch.setenv("PATH", f"{home}/.local/bin:{home}/node/bin:/usr/bin:/bin")
    here = place()
    access = replace(here.prepared.access, releases=Releases(modules=["shop/cart"], npm_packages=["shop"]))
    here.prepared = replace(here.prepared, access=access)
    allowed = [f"ls {home}/.local/lib/python3.9", *(f"grep x {home / path}" for path in others)]
    assert here.succeeds([*allowed, *(f"grep x {home / path}" for path in releases)], "preset") == allowed
