"""Calling the model: retries, usage, and the limits that all of a run's agents share."""

import json
import re
import threading
import time
from dataclasses import dataclass, field
from typing import Any

import openai

from pytest_autogpt.agents.builtin.conversation import Call, Message, tokens_in
from pytest_autogpt.agents.builtin.orders import Orders, Stop, report
from pytest_autogpt.trees import dig

LONGEST_WAIT_S = 30

_CAUSES = {
    401: "the key was refused; check it",
    402: "no credit; add some to the account",
    403: "the key was refused; check it",
    404: "unknown model or address; check the model's name and base_url",
    429: "rate limit or no credit; try again later, or with fewer workers",
}
# Each server words these in its own way, and some give them the status of an outage.
_TOO_LONG = re.compile(r"context.(length|size|window)|maximum context|(prompt|input) is too long", re.IGNORECASE)
_UNPARSED = re.compile(r"pars\w+ (tool.call|input)|tool_use_failed|does not match the expected .*format", re.IGNORECASE)


class TooLongError(Exception):
    """The request does not fit the model's context."""


@dataclass
class Reply:
    text: str = ""
    calls: list[Call] = field(default_factory=list)
    finish_reason: str = ""
    model: str = ""
    usage: dict[str, Any] = field(default_factory=dict)
    _open: dict[int, Call] = field(default_factory=dict)

    def add(self, chunk: dict[str, Any]) -> None:
        """A piece of a stream, or the whole reply of a server that does not stream."""
        self.model, self.usage = chunk.get("model") or self.model, chunk.get("usage") or self.usage
        for choice in (chunk.get("choices") or [])[:1]:
            part = choice.get("delta") or choice.get("message") or {}
            self.text += part.get("content") or ""
            self.finish_reason = choice.get("finish_reason") or self.finish_reason
            for piece in part.get("tool_calls") or []:
                name, arguments = dig(piece, "function", "name"), dig(piece, "function", "arguments") or ""
                index = piece.get("index") or 0
                # Some servers number no call, or all alike.
                if index not in self._open or (name and piece.get("id") != self._open[index].id):
                    self._open[index] = Call(name=name or "")
                    self.calls.append(self._open[index])
                call = self._open[index]
                call.arguments += arguments if isinstance(arguments, str) else json.dumps(arguments)
                call.id = piece.get("id") or call.id


class Model:
    def __init__(self, orders: Orders, key: str) -> None:
        self._orders, self._limits, self._key = orders, orders.settings, key
        # Retries are ours, because the package's own do not cover a stream that breaks.
        self._client = openai.OpenAI(base_url=self._limits.base_url or None, api_key=key or "none", max_retries=0)
        self._length_option = "max_tokens"
        self._lock = threading.Lock()
        self._started = self.calls = self._input = self._cached = self._output = 0
        self._estimated = False
        self._stop: Stop | None = None

    def ask(self, who: str, messages: list[Message], tools: list[dict[str, Any]]) -> Reply:
        self._admit()
        for tries in range(self._limits.retries + 1):
            reply = Reply()
            try:
                self._receive(reply, messages, tools)
            # Below the package's own errors lie those of its HTTP library, and of whatever a server may send.
            except Exception as error:
                if _TOO_LONG.search(str(error)):
                    raise TooLongError from None
                if not _UNPARSED.search(str(error)):
                    self._wait_or_stop(who, error, is_last=tries == self._limits.retries, pause=2**tries)
                    continue
                reply = Reply(text="(a tool call that could not be parsed)", finish_reason="malformed")
            break
        self._count(who, reply, tokens_in([messages, tools]))
        return reply

    def _receive(self, reply: Reply, messages: list[Message], tools: list[dict[str, Any]]) -> None:
        options: dict[str, Any] = {"model": self._orders.model, "messages": messages, "tools": tools}
        options |= {"reasoning_effort": self._orders.effort} if self._orders.effort else {}
        options |= {self._length_option: self._limits.reply_tokens, "stream_options": {"include_usage": True}}
        try:
            stream = self._client.chat.completions.create(stream=True, **options)
        except openai.BadRequestError as error:
            # Local servers know only the old name of this option, and OpenAI's newer models only the new one.
            if "max_completion_tokens" not in str(error) or "max_tokens" not in options:
                raise
            self._length_option = "max_completion_tokens"
            self._receive(reply, messages, tools)
            return
        with stream:
            if "application/json" in stream.response.headers.get("content-type", ""):
                reply.add(json.loads(stream.response.read()))
            else:
                for chunk in stream:
                    reply.add(chunk.to_dict(warnings=False))
        if not reply.finish_reason:
            raise ConnectionError("the stream broke off before the reply was complete")

    def _wait_or_stop(self, who: str, error: Exception, *, is_last: bool, pause: float) -> None:
        status = error.status_code if isinstance(error, openai.APIStatusError) else 500
        cause = _CAUSES.get(
            status, "outage; check that the server is up" if status >= 500 else "the request was refused"
        )
        detail = str(error).replace(self._key, "...") if len(self._key) > 8 else str(error)
        if is_last or (status < 500 and status not in (408, 409, 429)):
            self._stop = Stop(f"{cause}\n{detail[:500]}", unavailable=True)
            raise self._stop from None
        asked = error.response.headers.get("retry-after", "") if isinstance(error, openai.APIStatusError) else ""
        report("retry", who, f"{cause}: {detail[:200]}")
        time.sleep(min(int(asked) if asked.isdecimal() else pause, LONGEST_WAIT_S))

    def _cost(self) -> float | None:
        price = self._orders.price
        return price.of(self._input, self._cached, self._output) if price else None

    def _admit(self) -> None:
        limits, budget = self._limits, self._orders.budget_usd
        with self._lock:
            if self._stop:
                raise self._stop
            if self._started >= limits.max_steps:
                raise Stop(f"Stopped at the limit of {limits.max_steps} steps.", "turn_limit")
            if self._input + self._output >= limits.max_tokens:
                raise Stop(f"Stopped at the limit of {limits.max_tokens} tokens.", "token_limit")
            if budget and (self._cost() or 0) >= budget:
                raise Stop(f"Stopped at the limit of ${budget:g}.", "spend_limit")
            self._started += 1

    def _count(self, who: str, reply: Reply, sent: int) -> None:
        received = tokens_in([reply.text, [call.arguments for call in reply.calls]])
        with self._lock:
            self.calls += 1
            self._estimated |= not reply.usage
            self._input += reply.usage.get("prompt_tokens") or sent
            self._cached += dig(reply.usage, "prompt_tokens_details", "cached_tokens") or 0
            self._output += reply.usage.get("completion_tokens") or received
            report(
                "usage",
                who,
                reply.text.strip(),
                model=reply.model or self._orders.model,
                calls=self.calls,
                input_tokens=self._input,
                cached_tokens=self._cached,
                output_tokens=self._output,
                cost_usd=self._cost(),
                estimated=self._estimated,
            )
