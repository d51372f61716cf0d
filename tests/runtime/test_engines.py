"""What is said of an engine or a dev container that cannot be used. The engines here are scripts."""

import json
from types import SimpleNamespace

import pytest

from pytest_autogpt.core.errors import AutogptError
from pytest_autogpt.runtime.container.devcontainer import DevContainer
from pytest_autogpt.runtime.container.engine import find_engine
from pytest_autogpt.runtime.container.variables import in_container


@pytest.fixture
def docker(tmp_path, monkeypatch):
    """A function that makes the only program on PATH a `docker` that prints `info`."""

    def make(info, status=0):
        (tmp_path / "docker").write_text(f"#!/bin/sh\necho '{json.dumps(info)}'\nexit {status}\n")
        (tmp_path / "docker").chmod(0o755)

    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.setenv("AUTOGPT_CACHE_DIR", str(tmp_path / "cache"))
    monkeypatch.setattr("sys.platform", "linux")
    return make


def test_missing_engine(docker):
    with pytest.raises(AutogptError, match="needs podman or docker, and there is none on PATH"):
        find_engine("auto")


@pytest.mark.parametrize("status", [0, 1])
def test_daemon_that_is_down(docker, status):
    docker({"ServerErrors": ["Cannot connect to the Docker daemon."]}, status)
    with pytest.raises(AutogptError, match=r"does not answer: Cannot connect to the Docker daemon\. Start it"):
        find_engine("auto")


def test_rootless_docker_runs_as_its_root_who_is_the_user(docker):
    docker({"DockerRootDir": "/made-up", "SecurityOptions": ["name=rootless"]})
    assert "--user=0:0" in find_engine("docker").options_for_any()


def dev_container(folder, **settings):
    (folder / "devcontainer.json").write_text(json.dumps({"image": "base"} | settings))
    return DevContainer(folder, "devcontainer.json")


@pytest.mark.parametrize("key", ["features", "dockerComposeFile"])
def test_what_needs_the_dev_container_tool_is_refused_by_name(tmp_path, key):
    with pytest.raises(AutogptError, match=f"has `{key}`.*devcontainer build"):
        dev_container(tmp_path, **{key: {"x": {}}})


def test_create_commands_run_in_the_specifications_order_and_values_stay_text(tmp_path):
    container = dev_container(
        tmp_path,
        postCreateCommand={"a": ["echo", "a b"]},
        onCreateCommand="first\nRUN no step",
        containerEnv={"PATH": "${containerEnv:PATH}:/opt", "ODD": '"$HOME'},
    )
    steps = list(container.steps({"PATH": "/bin"}, "", '[{"updateContentCommand": "of-the-image"}]'))
    assert steps[:2] == ['ENV PATH="/bin:/opt"', r'ENV ODD="\"\$HOME"']
    commands = [json.loads(step.removeprefix("RUN "))[-1] for step in steps if step.startswith("RUN ")]
    assert commands == ["/bin/sh -c 'first\nRUN no step'", "/bin/sh -c of-the-image", "echo 'a b'"]


def test_clean_goes_on_when_an_engine_that_was_once_used_is_down(repo, monkeypatch):
    repo.with_task().write({"../bin/docker": "#!/bin/sh\necho down >&2; exit 1\n", "../own-cache/docker.used": ""})
    (repo.folder / "bin/docker").chmod(0o755)
    monkeypatch.setenv("PATH", str(repo.folder / "bin"), prepend=":")
    monkeypatch.setenv("AUTOGPT_CACHE_DIR", str(repo.folder / "own-cache"))
    output = repo.cli("clean")
    assert "Containers and images were left." in output
    assert "0 cached environments" in output


def test_empty_variable_of_an_image_does_not_blank_the_users():
    source = SimpleNamespace(variables={"MODEL_KEY": "", "MODE": "ci", "UNUSED": ""})
    design = SimpleNamespace(account=SimpleNamespace(login="dev"), source=source)
    image = SimpleNamespace(programs={}, managers={}, design=design)
    variables = in_container({"MODEL_KEY": "made-up", "MODE": "mine"}, image, ())
    assert {name: variables[name] for name in source.variables} == {"MODEL_KEY": "made-up", "MODE": "ci", "UNUSED": ""}
