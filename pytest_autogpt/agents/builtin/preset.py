"""The built-in agent as the benchmark sees it: a command, and a way to read what it printed."""

import os
import re
import sys
from collections.abc import Iterator, Mapping
from dataclasses import replace
from importlib.util import find_spec
from typing import Any, Self
from urllib.parse import urlsplit

from pytest_autogpt.agents.base import CRASHED, LONGEST_FINAL_MESSAGE, Capabilities, Command, Job, Output, Preset
from pytest_autogpt.agents.builtin.orders import KEY_VARIABLE, Orders
from pytest_autogpt.agents.outages import NO_ANSWER
from pytest_autogpt.agents.pricing import listed_price, provider_at
from pytest_autogpt.core.config import Builtin, Config, Price
from pytest_autogpt.core.errors import AutogptError
from pytest_autogpt.core.hosts import hosts_in
from pytest_autogpt.core.keys import digest
from pytest_autogpt.core.records import AgentRun
from pytest_autogpt.core.serialization import json_lines, to_json
from pytest_autogpt.core.tags import Tag, settings_of
from pytest_autogpt.core.work import Step, Work
from pytest_autogpt.runtime.interpreter import own_python

SILENCE = 0.25
"""The fraction of the timeout after which a server that has sent nothing is taken to be down."""

_DEFAULT_ENDPOINT = "https://api.openai.com"
_HTTP_URL = re.compile(r"https?://[^/\s]+")
_IN_A_SKILL = re.compile(r"\.agents/skills/[^/]+/")

Event = dict[str, Any]
"""One line that the agent's program printed."""


def fingerprint_of(name: str, limits: Mapping[str, object]) -> str:
    return f"{name}:{digest(limits)}"


class BuiltinAgent(Preset):
    """The built-in agent, working alone."""

    name = "builtin"
    # The task's Python could import code that the model wrote.
    declared_capabilities = Capabilities(
        needs_own_python=True, instruction_files=("AGENTS.md",), folders=(".agents",), import_depth=0, output_files=()
    )
    _team = False

    def __init__(self, config: Config) -> None:
        self._config = config

    @classmethod
    def from_config(cls, config: Config) -> Self:
        return cls(config)

    @staticmethod
    def steps_in(stdout: str) -> Iterator[Step]:
        for event in json_lines(stdout):
            is_complete = {"event", "who", "says"} <= event.keys()
            if not is_complete or not event["says"]:
                continue
            if event["event"] == "call":
                tool, _, arguments = event["says"].removeprefix("> ").partition(" ")
                yield Step(kind="tool", tool=tool, text=arguments, by=event["who"])
            else:
                yield Step(kind="message", text=event["says"], by=event["who"])

    def is_metered(self) -> bool:
        return urlsplit(self._endpoint()).hostname not in ("localhost", "127.0.0.1", "::1")

    def review_config(self, config: Config) -> list[str]:
        bench = config.bench
        needs_price = bench.trial_budget or (bench.budget and not self.is_metered())
        if needs_price and not self._price(bench.model):
            raise AutogptError(
                f'A budget cannot bind {self.name} without prices. Add [prices."{bench.model}"] with input and output '
                "to .autogpt/config.toml, or limit it with max_tokens under [builtin]."
            )
        return []

    def check(self) -> None:
        if not find_spec("openai"):
            raise AutogptError(
                f"{self.name} needs the openai package. Install pytest-autogpt with its [builtin] extra."
            )
        key_name = self._config.builtin.api_key_env
        endpoint = self._endpoint()
        needs_key = not endpoint or key_name != Builtin.api_key_env
        if needs_key and not self._key():
            missing = "key" if endpoint else "endpoint or key"
            raise AutogptError(
                f"{self.name} has no {missing}. For a hosted model, set "
                f"{key_name}. For a server of your own, set OPENAI_BASE_URL, or base_url under [builtin] in the config."
            )
        if endpoint and not _HTTP_URL.match(endpoint):
            raise AutogptError(f"{endpoint!r} is not an endpoint. Write it like http://localhost:11434/v1.")
        if not self._config.bench.model:
            raise AutogptError(f"{self.name} has no default model. Name one with --autogpt-model, or --model.")
        if self._config.bench.agent_args:
            raise AutogptError(f"{self.name} takes no arguments. Its settings are under [builtin] in the config.")

    def command(self, job: Job) -> Command:
        self.check()
        config = self._config
        price = None
        if job.budget_usd:
            price = self._price(job.model)
        orders = Orders(
            goal=job.prompt,
            team=self._team,
            model=job.model,
            effort=job.effort,
            settings=replace(config.builtin, base_url=self._endpoint()),
            price=price,
            budget_usd=job.budget_usd,
            test_cmd=job.test_cmd,
            test_timeout=config.bench.test_timeout,
            scratch=str(job.scratch),
        )
        env = dict(job.snapshot.env)
        env.pop(config.builtin.api_key_env, None)
        return Command(
            argv=[sys.executable, "-E", "-P", "-m", "pytest_autogpt.agents.builtin"],
            stdin=to_json(orders),
            env=env | {KEY_VARIABLE: self._key()},
            readable=own_python(),
            is_preset=True,
            provider=provider_at(self._endpoint()),
            hosts=hosts_in(self._endpoint() or _DEFAULT_ENDPOINT),
            variables=["OPENAI_ORG_ID", "OPENAI_PROJECT_ID"],
        )

    def read(self, output: Output) -> AgentRun:
        events = list(json_lines(output.stdout))
        steps = tuple(self.steps_in(output.stdout))
        usage = next(reversed(_events_of_kind(events, "usage")), {})
        end = next(iter(_events_of_kind(events, "end")), None)

        final_message = ""
        flags = [*_distinct_values(events, "denied", "flag"), *_distinct_values(events, "end", "flag")]
        if end:
            final_message = end["says"][-LONGEST_FINAL_MESSAGE:]
        elif not output.timed_out:
            flags.append(CRASHED)
        notes = list(_distinct_values(events, "cut_off", "says"))
        if usage.get("estimated"):
            notes.append("Where the server reported no usage, tokens are estimated.")

        return AgentRun(
            unavailable=self._why_unavailable(output, events, end),
            model=usage.get("model"),
            version=self.installed_version(),
            input_tokens=usage.get("input_tokens", 0),
            cached_tokens=usage.get("cached_tokens", 0),
            cache_write_tokens=usage.get("cache_write_tokens", 0),
            output_tokens=usage.get("output_tokens", 0),
            model_calls=usage.get("calls", 0),
            tool_calls=sum(step.kind == "tool" for step in steps),
            work=Work(steps=steps),
            denied=_distinct_values(events, "denied", "says"),
            skills=_distinct_values(events, "skill", "name"),
            final_message=final_message,
            flags=tuple(flags),
            notes=tuple(notes),
        )

    def _why_unavailable(self, output: Output, events: list[Event], end: Event | None) -> str | None:
        if end:
            if end["unavailable"]:
                return str(end["says"])
            return None
        if not output.timed_out:
            return f"{self.name} ended without a result, with {output.last_words}"
        if self._was_waiting(events):
            return NO_ANSWER
        return None

    def _was_waiting(self, events: list[Event]) -> bool:
        """Return whether time ran out while the service was failing or silent, which is not the agent's failure."""
        last_states = {}
        for event in events:
            if event.get("event") in ("asking", "retry", "receiving", "usage"):
                last_states[event["who"]] = event
        if not last_states:
            return True
        long_ago = self._config.bench.timeout * (1 - SILENCE)
        for state in last_states.values():
            if state["event"] == "retry":
                return True
            if state["event"] == "asking" and state["at"] < long_ago:
                return True
        return False

    def reads(self, path: str) -> bool:
        return path == "AGENTS.md" or bool(_IN_A_SKILL.match(path))

    def fingerprint(self) -> str:
        return fingerprint_of(self.name, settings_of(self._config.builtin, Tag.ATTEMPT))

    def installed_version(self) -> str:
        # It is slow to import, and every command imports the presets.
        from importlib.metadata import version

        return version("pytest-autogpt")

    def _price(self, model: str) -> Price | None:
        if price := self._config.prices.get(model):
            return price
        if self.is_metered():
            return listed_price(model, provider_at(self._endpoint()))
        return None

    def _endpoint(self) -> str:
        return self._config.builtin.base_url or os.environ.get("OPENAI_BASE_URL", "")

    def _key(self) -> str:
        return os.environ.get(self._config.builtin.api_key_env, "").strip()


class BuiltinTeam(BuiltinAgent):
    """The built-in agent, working as a planner, workers and a reviewer."""

    name = "builtin-team"
    _team = True


def _events_of_kind(events: list[Event], kind: str) -> list[Event]:
    return [event for event in events if event.get("event") == kind]


def _distinct_values(events: list[Event], kind: str, key: str) -> tuple[str, ...]:
    """Return what the events of one kind have under `key`, without repeats or empty values."""
    values = [event[key] for event in _events_of_kind(events, kind) if event[key]]
    return tuple(dict.fromkeys(values))
