"""Projects that need their image, with real Podman."""

import json
import os
import shutil
import subprocess
from pathlib import Path

import pytest

from support import runs, shop
from support.containers import BASE, Inside, dockerfile, podman, transcript
from support.hosts import SshHost
from support.presets import MEND
from support.servers import Call, Messages

CLIS = os.environ.get("AUTOGPT_TEST_CLIS")

pytestmark = [pytest.mark.containers, pytest.mark.usefixtures("engine")]

ADDS_A_PROGRAM = r"RUN printf '#!/bin/sh\necho 12\n' > /usr/local/bin/dozen && chmod +x /usr/local/bin/dozen"
NEEDS_THE_PROGRAM = {
    "tests/test_cart.py": shop.OLD_TEST
    + "\n\ndef test_many():\n    assert total(3, 4) == int(__import__('subprocess').check_output('dozen'))\n"
}
CONTAINER = {"runtime": "container", "regression": "none"}
SEARCH = (
    "grep -rlsa 'price [*] quantity' / --exclude-dir=proc --exclude-dir=sys --exclude-dir=dev | sed 's/^/Found /'; "
    "find / -path /proc -prune -o -name 'shop-*.whl' -print -o -name 'cart.*.pyc' -print 2>/dev/null | sed 's/^/Found /'"
)


def test_history_that_needs_a_program_of_the_image_is_pointed_to_it_and_then_valid(repo):
    repo.with_task({"Dockerfile": dockerfile(ADDS_A_PROGRAM)}, NEEDS_THE_PROGRAM, runtime="sealed")
    for command in ("init", "doctor --agent noop", "bench verify"):
        said = repo.module("pytest_autogpt.cli", *command.split()).stdout
        assert 'add `dockerfile = "Dockerfile"` under [bench]' in said

    repo.configure({"checks": {"dozen": {"run": "dozen"}}}, dockerfile="Dockerfile", runtime="container")
    first = repo.bench("oracle", "-n", "2")
    assert first.reasons == ["solved"]
    assert "STEP 2/" in first.output
    second = repo.bench("noop")
    assert second.reasons == ["no_change"]
    assert "Building" not in second.output
    said = repo.cli("doctor", "--agent", "noop")
    assert "sealed by Podman, in the image" in said
    assert "ok      dozen" in said


def test_todays_source_that_the_dockerfile_copies_and_installs_is_nowhere_in_the_container(repo):
    recipe = dockerfile(
        "COPY . /app",
        "WORKDIR /app",
        "RUN python3 -m pip wheel -q --no-build-isolation --no-index -w /opt/wheels . && cp -r shop /srv/old",
        "RUN python3 -m pip install -q --no-index --break-system-packages /opt/wheels/*.whl",
        "RUN git init -q /var/clone && cp -r shop /var/clone && cd /var/clone && git add . && rm -r shop",
        "ENV PYTHONPATH=/app",
    )
    settings = shop.SETTINGS + '[tool.setuptools]\npackages = ["shop"]\n'
    repo.with_task({"Dockerfile": recipe, "pyproject.toml": settings}, dockerfile="Dockerfile", **CONTAINER)
    imports = "cd / && /usr/bin/python3 -c 'import shop' || echo Not-importable; ls /var/clone/.git/objects/*/* || echo No-clone"
    searched = runs.bench(repo, Inside(f"{SEARCH}; {imports}"))
    assert searched.reasons == ["no_change"]
    assert "Found" not in transcript(searched)
    assert "Not-importable" in transcript(searched)
    assert "No-clone" in transcript(searched)

    # The same search does find the fix where it is.
    mended = runs.bench(repo, Inside(f"{MEND}; {SEARCH}"), variant="mends")
    assert mended.reasons == ["solved"]
    assert transcript(mended).count("Found") == 1


def test_compiled_program_and_baked_secrets_are_not_in_the_container(repo, tmp_path, tool):
    lines = "".join(f'puts("the cart has no {fruit} to count");' for fruit in ("pears", "plums", "figs"))
    source = f"int puts(const char *);\nint main() {{ {lines} }}\n"
    repo.with_task({"native/till.c": source}, image="localhost/built-elsewhere:1", **CONTAINER)
    subprocess.run([tool("cc"), "-s", "-o", tmp_path / "renamed", repo.path / "native/till.c"], check=True)
    recipe = dockerfile(
        "COPY renamed /usr/local/bin/",
        "RUN echo 'export DEPLOY_TOKEN=made-up-4711 REGION=north' > /etc/profile.d/ci.sh",
        "ENV NPM_TOKEN=made-up-0815 SHOP_MODE=test",
    )
    (tmp_path / "Dockerfile").write_text(recipe)
    (tmp_path / ".dockerignore").write_text("*\n!renamed\n")
    podman("build", "--tag=localhost/built-elsewhere:1", tmp_path)
    looks = 'ls /usr/local/bin/renamed 2>&1; cat /etc/profile.d/ci.sh; echo "Variables-$NPM_TOKEN-$SHOP_MODE"'
    run = runs.bench(repo, Inside(f"{looks}; {MEND}"))
    assert run.reasons == ["solved"]
    assert "No such file" in transcript(run)
    assert "DEPLOY_TOKEN=xxxxxxxxxxxx REGION=north" in transcript(run)
    assert "Variables--test" in transcript(run)
    said = repo.cli("doctor", "--agent", "noop")
    assert "/usr/local/bin/renamed" in said
    assert "blanked in /etc/profile.d/ci.sh" in said
    assert "`pass_env` names them: NPM_TOKEN" in said

    repo.configure(image="localhost/built-elsewhere:1", pass_env=["NPM_TOKEN"], **CONTAINER)
    assert "Variables-[masked:NPM_TOKEN]-test" in transcript(runs.bench(repo, Inside(looks), variant="allowed"))


def test_dev_container_is_followed_but_for_what_would_open_the_seal(repo, tmp_path, monkeypatch):
    monkeypatch.setenv("MY_SECRET", "made-up")
    settings = {
        "build": {"dockerfile": "Dockerfile", "args": {"WHO": "vscode"}},
        "containerEnv": {"SHOP_MODE": "test", "LEAK": "${localEnv:MY_SECRET}"},
        "remoteUser": "vscode",
        "workspaceFolder": "/srv/shop",
        "postCreateCommand": "mkdir ~/bin && cp /srv/shop/tests/expected.txt ~/bin/count",
        "initializeCommand": f"touch {tmp_path}/initialized",
        "mounts": [f"source={tmp_path},target=/host,type=bind"],
        "privileged": True,
    }
    files = {
        ".devcontainer/devcontainer.json": "// Ours\n" + json.dumps(settings)[:-1] + ",}",
        ".devcontainer/Dockerfile": dockerfile("ARG WHO", "RUN useradd -m -u 1234 $WHO"),
    }
    needs = "    import os\n    assert os.environ['SHOP_MODE'] and open('/home/vscode/bin/count').read()\n"
    repo.with_task(files, {"tests/test_cart.py": shop.NEW_TEST + needs}, devcontainer=".devcontainer", **CONTAINER)
    looks = 'echo "User-$(id -un) Leak-$LEAK-"; ls /host /srv/shop/shop 2>&1; grep CapEff /proc/self/status'
    run = runs.bench(repo, Inside(f"{looks}; {MEND}"))
    assert run.reasons == ["solved"]
    assert "User-vscode Leak--" in transcript(run)
    assert transcript(run).count("No such file") == 2
    assert "CapEff:\t0000000000000000" in transcript(run)
    assert not (tmp_path / "initialized").exists()
    assert "not applied: initializeCommand, mounts, privileged" in repo.cli("doctor", "--agent", "noop")


def test_rebuilt_image_grades_again_and_buys_again_only_what_ran_in_it(repo):
    repo.with_task({"Dockerfile": dockerfile(ADDS_A_PROGRAM)}, NEEDS_THE_PROGRAM, dockerfile="Dockerfile", **CONTAINER)
    outside = repo.agent(shop.MEND + shop.FIDDLE)
    assert runs.bench(repo, outside, "outside").reasons == ["solved"]
    assert runs.bench(repo, Inside(MEND), "inside").paid == 1
    assert runs.bench(repo, Inside(MEND), "inside").paid == 0

    repo.write({"Dockerfile": dockerfile(ADDS_A_PROGRAM, "ENV NEWER=1")})
    again = runs.bench(repo, outside, "outside")
    assert again.reasons == ["solved"]
    assert (again.paid, again.regraded) == (0, 2)
    assert runs.bench(repo, Inside(MEND), "inside").paid == 1


def test_claude_code_runs_the_tests_in_the_container_and_solves_the_task(repo, tmp_path, monkeypatch):
    (tmp_path / "bin").mkdir()
    (tmp_path / "bin/claude").symlink_to(Path(shutil.which("claude", path=CLIS)).resolve())
    monkeypatch.setenv("PATH", f"{tmp_path}/bin:{os.environ['PATH']}")
    repo.with_task({"Dockerfile": dockerfile(ADDS_A_PROGRAM)}, NEEDS_THE_PROGRAM, dockerfile="Dockerfile", **CONTAINER)
    tests = Call("Bash", {"command": "python -m pytest -q tests/test_cart.py"})
    with Messages() as server:
        monkeypatch.setenv("ANTHROPIC_BASE_URL", server.url)
        monkeypatch.setenv("ANTHROPIC_API_KEY", "made-up-key")
        monkeypatch.setenv("CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC", "1")
        server.play(tests, Call("Bash", {"command": MEND}), tests, "Done.")
        assert runs.bench(repo, "claude-shell").reasons == ["solved"]
    assert "1 failed, 1 passed" in server.seen
    assert "2 passed" in server.seen


def test_files_that_a_container_makes_are_the_users(repo):
    repo.with_task(image=BASE, setup_cmd="mkdir -p made/inside && touch made/inside/file", **CONTAINER)
    kept = Path(repo.bench("noop", "--autogpt-keep").items[0]["snapshot"])
    assert (kept / "made/inside/file").stat().st_uid == os.getuid()


def test_worker_over_ssh_gets_the_image_from_the_controller(repo, tool):
    repo.with_task({"Dockerfile": dockerfile(ADDS_A_PROGRAM)}, NEEDS_THE_PROGRAM, dockerfile="Dockerfile", **CONTAINER)
    host = SshHost(repo.folder / "north", None, tool("sshd"), f"PATH={os.environ['PATH']}")
    try:
        run = repo.bench(repo.agent("note('hosts', os.environ['ON_HOST'])\n" + shop.MEND), host.option())
    finally:
        host.pull_the_plug()
    assert run.reasons == ["solved"], run.output
    assert repo.noted("hosts") == ["north"]
