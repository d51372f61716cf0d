"""Having an agent read its own output, once that is stored, and giving the run a cost."""

import os
import traceback
from dataclasses import replace
from pathlib import Path

from pytest_autogpt.agents.add_ons.uses import tallied
from pytest_autogpt.agents.base import Agent, Output, Preset, UnknownFormatError, valid_cost
from pytest_autogpt.agents.pricing import estimated
from pytest_autogpt.core.checkout import check_out
from pytest_autogpt.core.config import Config
from pytest_autogpt.core.diffs import apply_patch
from pytest_autogpt.core.errors import AutogptError
from pytest_autogpt.core.records import AgentRun, RawOutput
from pytest_autogpt.core.serialization import from_json, to_json
from pytest_autogpt.core.trees import Tree
from pytest_autogpt.core.work import AddOnUse
from pytest_autogpt.core.workspace import Workspace
from pytest_autogpt.run.add_ons import describe_failure
from pytest_autogpt.run.output import SCRATCH
from pytest_autogpt.runtime.refusals import Refusal, explain
from pytest_autogpt.runtime.secrets import Secrets


class UnreadableOutputError(AutogptError):
    """An agent's `read` raised. The output is stored, so nothing is lost."""


def read_output(agent: Agent, raw: RawOutput, workspace: Workspace, config: Config, secrets: Secrets) -> AgentRun:
    """Have the agent read its output, which ran in `workspace`. The files there still hold its `secrets`."""
    output = Output(
        stdout=raw.stdout.decode(errors="replace"),
        stderr=raw.stderr.decode(errors="replace"),
        exit_code=raw.exit_code,
        timed_out=raw.timed_out,
        changed=raw.has_changes,
        changed_source=raw.changed_source,
        snapshot=workspace.code,
        scratch=workspace.root / SCRATCH,
        add_ons=tuple(use for use in raw.add_ons if not use.not_applied),
    )
    try:
        # Through its JSON form, so that a field of the wrong type is refused now and not found in the store.
        run = from_json(secrets.mask_text(to_json(_read(agent, output, raw.add_ons))), AgentRun)
    except Exception as error:
        raise UnreadableOutputError(secrets.mask_text(_why_unreadable(agent, error))) from None
    run = _with_cost(agent, replace(run, provider=raw.provider), raw.earlier_cost_usd, config)
    if (run.cost_usd or 0) > raw.earlier_cost_usd and run.unavailable == output.last_words:
        # A subclass has found a cost after the default `read`, which saw none, took the run for an outage.
        run = replace(run, unavailable=None)
    if raw.fault:
        run = replace(run, unavailable=raw.fault, retry=False)
    elif run.unavailable:
        hosts = explain(Refusal("agent_hosts", host) for host in raw.refused_hosts)
        run = replace(run, unavailable="\n".join(filter(None, [run.unavailable, hosts, raw.refusal])))
    if raw.looked_up:
        run = replace(run, flags=(*run.flags, "looked_up"))
    return replace(
        run,
        seal=raw.seal,
        refused_hosts=raw.refused_hosts,
        notes=(*raw.notes, *run.notes),
        duration_s=raw.duration_s,
        exit_code=raw.exit_code,
        timed_out=raw.timed_out,
        had_shell=agent.declared_capabilities.has_shell,
    )


def _read(agent: Agent, output: Output, add_ons: tuple[AddOnUse, ...]) -> AgentRun:
    run = agent.read(output)
    if run.unavailable or not add_ons:
        return replace(run, add_ons=add_ons)
    signs = list(agent.signs_of_add_ons(output, run.work.steps if run.work else ()))
    add_ons = tuple(tallied(use, signs) for use in add_ons)
    # Without one of its add-ons it was another set-up, whose result must not count for this one.
    return replace(run, add_ons=add_ons, unavailable=describe_failure(add_ons) or None)


def read_stored_output(agent: Agent, raw: RawOutput, tree: Tree, config: Config) -> AgentRun:
    """Have the agent read an output whose workspace is gone, in a new one. Its patch applies to `tree`."""
    with Workspace.create() as workspace:

        def moved(data: bytes) -> bytes:
            if b"\0" in data:
                # A binary file, such as a database, would not survive it.
                return data
            return data.replace(os.fsencode(raw.workspace), os.fsencode(workspace.root))

        check_out(apply_patch(tree, raw.patch), workspace.code)
        scratch = {path: replace(file, data=moved(file.data)) for path, file in raw.scratch.items()}
        check_out(scratch, workspace.root / SCRATCH)
        here = replace(raw, stdout=moved(raw.stdout), stderr=moved(raw.stderr))
        return read_output(agent, here, workspace, config, Secrets())


def _why_unreadable(agent: Agent, error: Exception) -> str:
    where = traceback.extract_tb(error.__traceback__)[-1]
    cause = f"{error!r}, at {Path(where.filename).name}:{where.lineno}"
    if isinstance(error, UnknownFormatError):
        cause = "it is in a form that this version does not know"
    remedy = "Upgrade pytest-autogpt" if isinstance(agent, Preset) else "Fix `read`"
    return (
        f"The output of {agent.name} could not be read: {cause}. The output and the patch are stored. "
        f"{remedy} and run again: they will be read at no cost."
    )


def _with_cost(agent: Agent, run: AgentRun, earlier_usd: float, config: Config) -> AgentRun:
    """Return `run` with the cost of all its starts."""
    model = config.bench.model
    if run.cost_usd is None and (agent.is_metered() or {run.model, model} & config.prices.keys()):
        usage = run.work.usage if run.work else ()
        # Requests are read from session files, which the earlier starts wrote to as well.
        run = estimated(run, usage, config.prices, model, 0 if usage else earlier_usd)
    if run.estimate:
        return run
    cost = valid_cost(run.cost_usd)
    if cost is not None:
        return replace(run, cost_usd=cost + earlier_usd)
    if run.unavailable and earlier_usd:
        # A start that could not work adds nothing to what the earlier ones cost.
        return replace(run, cost_usd=earlier_usd)
    return replace(run, cost_usd=None)
