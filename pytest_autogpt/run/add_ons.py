"""Starting a snapshot's add-ons with no agent, so that one which cannot start costs nothing."""

import json
import math
import re
from collections.abc import Iterator, Sequence
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

from pytest_autogpt.agents.add_ons import probe, scripts, settings
from pytest_autogpt.agents.add_ons.on_disk import declaring_files
from pytest_autogpt.agents.add_ons.records import TOP, AddOn, Hook
from pytest_autogpt.agents.add_ons.settings import CLAUDE_SETTINGS
from pytest_autogpt.agents.add_ons.uses import NOTIFIERS, how_to_go_on, labels_of, sign_of_hook
from pytest_autogpt.agents.base import Agent
from pytest_autogpt.agents.files.discovery import layered
from pytest_autogpt.agents.files.loading import add_ons_for
from pytest_autogpt.agents.files.parts import BYTES_PER_TOKEN, tokens_in
from pytest_autogpt.core.errors import AddOnError
from pytest_autogpt.core.hosts import covered, hosts_in
from pytest_autogpt.core.shell import calls_in
from pytest_autogpt.core.text import one_line
from pytest_autogpt.core.trees import table_of
from pytest_autogpt.core.work import AddOnUse
from pytest_autogpt.runtime.refusals import Refusal, explain
from pytest_autogpt.runtime.snapshots import PreparedWorkspace

Try = tuple[str, object]
"""What the probe is to start: the kind, and the thing."""

_EVENTS_FOR_A_PERSON = ("notification", "permissionrequest")
_LOOKING = ("command", "which", "type", "hash", "uname")
_TESTS_A_FILE = re.compile(r"(\[|\btest) +(! +)?-[efxrd] ")
_PROGRAM = re.compile(r"[\w+-]+")


def add_ons_in_snapshot(agent: Agent, prepared: PreparedWorkspace) -> list[AddOn]:
    return add_ons_for(agent, layered(declaring_files(prepared.workspace.code), prepared.tree))


def start_add_ons(
    add_ons: Sequence[AddOn], prepared: PreparedWorkspace, hosts: Sequence[str], *, sample_file: str = ""
) -> tuple[AddOnUse, ...]:
    """Return each add-on's state. `hosts` are the agent's.

    Each server is started, and asked for its tools. A hook may change files, so only its programs are looked for,
    unless there is a `sample_file` for it to be run on.
    """
    uses = []
    for add_on in add_ons:
        use = AddOnUse(
            name=add_on.name,
            kind=add_on.kind,
            labels=labels_of(add_on),
            tokens=tokens_in(add_on.descriptions),
            not_applied=add_on.not_applied,
        )
        if add_on.not_applied:
            uses.append(use)
        elif lack := next(_lacks(add_on, prepared, hosts), ""):
            uses.append(replace(use, error=lack))
        else:
            uses.append(_probed(use, list(_tries(add_on, prepared, sample_file)), prepared, hosts))
    return tuple(uses)


def require_started(uses: Sequence[AddOnUse]) -> None:
    if failure := describe_failure(uses):
        raise AddOnError(failure)


def describe_failure(uses: Sequence[AddOnUse]) -> str:
    failed = [use for use in uses if use.failed_to_start]
    if not failed:
        return ""
    first = failed[0]
    # Claude Code names only a hook's event, which several add-ons may share.
    names = " or ".join(f"the {use.kind} {use.name}" for use in failed if use.error == first.error)
    return (
        f"T{names[1:]} did not start: {first.error.rstrip('.')}. "
        f"{how_to_go_on(first.name)} `autogpt doctor` tries it at no cost."
    )


def _lacks(add_on: AddOn, prepared: PreparedWorkspace, hosts: Sequence[str]) -> Iterator[str]:
    """Yield what is known to be missing without starting anything."""
    if add_on.plugin_id and add_on.folder is None:
        yield f"it is neither in the project nor installed. Run `claude plugin install {add_on.plugin_id}`"
    for hook in _sure_to_run(add_on):
        for path in scripts.paths_surely_run(hook.command):
            if path.startswith("~/"):
                yield f"{path} is in your home folder, which a trial does not have. Move it into the project"
            elif not (prepared.workspace.code / path).exists():
                yield f"the snapshot has no {path}. Commit it, or make it with install_cmd or setup_cmd"
    reachable = [*hosts, *prepared.access.hosts]
    for server in add_on.servers:
        if closed := [host for host in hosts_in(server.url) if not covered(reachable, host)]:
            yield explain(Refusal("agent_hosts", host) for host in closed)


def _run_in_a_trial(add_on: AddOn) -> list[Hook]:
    return [hook for hook in add_on.hooks if hook.command and hook.event.lower() not in _EVENTS_FOR_A_PERSON]


def _sure_to_run(add_on: AddOn) -> Iterator[Hook]:
    """Yield the hooks whose programs must be there, since they do not look for them first."""
    for hook in _run_in_a_trial(add_on):
        looks = any(call.program in _LOOKING for call in calls_in(hook.command))
        if not looks and not _TESTS_A_FILE.search(hook.command):
            yield hook


def _tries(add_on: AddOn, prepared: PreparedWorkspace, sample_file: str) -> Iterator[Try]:
    for server in add_on.servers:
        yield "server", asdict(server)
    for hook in _sure_to_run(add_on):
        for call in calls_in(hook.command):
            # After xargs or the like, the program is on PATH too. A package manager finds its own.
            is_on_path = all(form[0] in ("xargs", "env", "exec", "timeout") for form in call.forms[:-1])
            program = call.forms[-1][0] if is_on_path else call.words[0]
            if not _PROGRAM.fullmatch(program) or program in NOTIFIERS:
                continue
            if not re.search(rf"function {re.escape(program)}\b|{re.escape(program)} *\(\)", hook.command):
                yield "program", program
    for hook in _run_in_a_trial(add_on) if sample_file else ():
        yield "hook", {"command": hook.command, "event": _sample_event(hook, prepared.workspace.code, sample_file)}


def _sample_event(hook: Hook, snapshot: Path, file: str) -> dict[str, object]:
    return {
        "hook_event_name": hook.event,
        "session_id": "doctor",
        "cwd": str(snapshot),
        "prompt": "",
        "tool_name": "Edit",
        "tool_input": {"file_path": str(snapshot / file), "command": "true"},
        "tool_response": {},
    }


def _probed(use: AddOnUse, tries: Sequence[Try], prepared: PreparedWorkspace, hosts: Sequence[str]) -> AddOnUse:
    if not tries:
        return replace(use, started=True)
    results, refused = _run_probe(tries, prepared, hosts)
    for result in results:
        if "missing" in result:
            names = result["missing"]
            remedy = f"add `pass_env = {json.dumps(names)}` to the variant's table, or for the tests too under [bench]"
            return replace(use, error=f"it needs {', '.join(names)}. Export that, and {remedy}")
        if "error" in result:
            return replace(use, error=f"{one_line(result['error'], 600).rstrip('.')}. {refused}".strip())
        sign = sign_of_hook(use.name, result.get("status", 0), result.get("output", ""))
        if sign.outcome == "not started":
            return replace(use, error=sign.error)
        tokens = use.tokens + math.ceil(result.get("size", 0) / BYTES_PER_TOKEN)
        use = replace(use, tokens=tokens, error=sign.error or use.error)
    return replace(use, started=True)


def _run_probe(tries: Sequence[Try], prepared: PreparedWorkspace, hosts: Sequence[str]) -> tuple[list[Any], str]:
    """Return the result of each try, and what the seal refused. It has the agent's limits, less its provider."""
    assert prepared.python
    runtime = prepared.runtime
    argv = [str(prepared.python.prefix / "bin/python"), "-I", "-S", "-c", Path(probe.__file__).read_text("utf-8")]
    process = prepared.process("preset", argv, logs="add-ons", timeout=(probe.SERVER_SECONDS + 5) * len(tries))
    snapshot = prepared.workspace.code
    # These are set only inside the seal, which goes by a command's variables for its proxy and its toolchains.
    chosen = settings.read(CLAUDE_SETTINGS, prepared.tree.get(CLAUDE_SETTINGS))
    variables = {name: str(value) for name, value in table_of(chosen.get("env")).items()}
    variables["CLAUDE_PLUGIN_DATA"] = str(prepared.workspace.tmp)
    variables |= {f"{agent}_PROJECT_DIR": str(snapshot) for agent in ("CLAUDE", "GEMINI")}
    process = replace(
        process,
        stdin=json.dumps([variables, tries]).replace(TOP, json.dumps(str(snapshot))[1:-1]),
        split_stderr=True,
        access=replace(process.access, care="watch").plus(hosts=hosts),
        is_always_sealed=True,
    )
    finished = runtime.run(process)
    refused = explain(Refusal("agent_hosts", runtime.secrets.mask_host(host)) for host in finished.refused)
    if not finished.ok:
        return [{"error": runtime.secrets.mask_text(finished.output)[-600:] or "it gave no answer in time"}], refused
    return json.loads(runtime.secrets.mask(finished.stdout)), refused
