"""Calling the model: retries, usage, and the limits that all of a run's agents share."""

import json
import re
import threading
import time
from typing import Any

import openai

from pytest_autogpt.agents.builtin import responses
from pytest_autogpt.agents.builtin.conversation import Message, tokens_in
from pytest_autogpt.agents.builtin.orders import Orders, Stop, report
from pytest_autogpt.agents.builtin.reply import Reply
from pytest_autogpt.core.trees import dig
from pytest_autogpt.core.work import Usage

LONGEST_WAIT_S = 30
SHORTEST_REPLY = 1000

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
_NUMBER = re.compile(r"\d+(\.\d+)?")


class TooLongError(Exception):
    """The request does not fit the model's context."""


class Model:
    """The client that all of a run's agents share. It retries requests, counts usage and enforces the limits."""

    def __init__(self, orders: Orders, key: str) -> None:
        self._orders = orders
        self._limits = orders.settings
        self._key = key
        # Retries are ours, because the package's own do not cover a stream that breaks.
        self._client = openai.OpenAI(base_url=self._limits.base_url or None, api_key=key or "none", max_retries=0)
        self.has_answered = False
        self.reply_tokens = self._limits.reply_tokens

        # Servers differ in these, and `_adapt` changes them when one refuses a request.
        self._length_option = "max_tokens"
        self._asks_for_usage = True
        self._uses_responses = False

        self._lock = threading.Lock()
        self._steps_started = 0
        self._calls = 0
        self._input_tokens = 0
        self._cached_tokens = 0
        self._cache_write_tokens = 0
        self._output_tokens = 0
        self._is_estimated = False
        self._stop: Stop | None = None

    def ask(self, who: str, messages: list[Message], tools: list[dict[str, Any]]) -> Reply:
        self._admit()
        tries = 0
        while True:
            reply = Reply()
            is_last = tries >= self._limits.retries
            report("asking", who)
            try:
                self._receive(who, reply, messages, tools)
                self.has_answered = True
                return reply
            # Below the package's own errors lie those of its HTTP library, and of whatever a server may send.
            except Exception as error:
                # With a 5xx status, other requests may have filled the server. That is temporary, so it is retried.
                if _TOO_LONG.search(str(error)) and (is_last or _status(error) < 500):
                    raise TooLongError(self._quoted(error)) from None
                if _UNPARSED.search(str(error)) and (self.has_answered or reply.has_begun):
                    reply = Reply(text="(a tool call that could not be parsed)", finish_reason="malformed")
                    return reply
                self._wait_or_stop(who, error, is_last=is_last, pause=2**tries)
                tries += 1
            finally:
                # A reply that broke off was paid for too.
                if reply.has_begun or reply.is_whole:
                    self._count(who, reply, tokens_in([messages, tools]))

    def shorten_replies(self) -> bool:
        """Halve the token limit for replies, which servers count as part of the request.

        Return False if the limit is already as low as it may go.
        """
        before = self.reply_tokens
        if before <= SHORTEST_REPLY:
            return False
        self.reply_tokens = max(before // 2, SHORTEST_REPLY)
        return True

    def _receive(self, who: str, reply: Reply, messages: list[Message], tools: list[dict[str, Any]]) -> None:
        if self._uses_responses:
            request = responses.request(self._orders, messages, tools, self.reply_tokens)
            with self._client.responses.create(stream=True, **request) as stream:
                report("receiving", who)
                for event in stream:
                    responses.add(reply, event.to_dict(warnings=False))
        else:
            self._receive_chat(who, reply, messages, tools)
        if not reply.is_whole:
            raise ConnectionError("the stream broke off before the reply was complete")

    def _adapt(self, refusal: str, options: dict[str, Any]) -> bool:
        """Change how requests are made, if `refusal` is of something that servers differ in. Return whether it is."""
        if "v1/responses" in refusal:
            # OpenAI's reasoning models take tools only there.
            self._uses_responses = True
        elif "max_completion_tokens" in refusal and "max_tokens" in options:
            # Local servers know only the old name of this option, and OpenAI's newer models only the new one.
            self._length_option = "max_completion_tokens"
        elif ("stream_options" in refusal or "include_usage" in refusal) and "stream_options" in options:
            self._asks_for_usage = False
        else:
            return False
        return True

    def _chat_options(self, messages: list[Message], tools: list[dict[str, Any]]) -> dict[str, Any]:
        options: dict[str, Any] = {
            "model": self._orders.model,
            "messages": messages,
            "tools": tools,
            self._length_option: self.reply_tokens,
        }
        if self._orders.effort:
            options["reasoning_effort"] = self._orders.effort
        if self._asks_for_usage:
            options["stream_options"] = {"include_usage": True}
        return options

    def _receive_chat(self, who: str, reply: Reply, messages: list[Message], tools: list[dict[str, Any]]) -> None:
        options = self._chat_options(messages, tools)
        try:
            stream = self._client.chat.completions.create(stream=True, **options)
        except (openai.BadRequestError, openai.NotFoundError, openai.UnprocessableEntityError) as error:
            if not self._adapt(str(error), options):
                raise
            self._receive(who, reply, messages, tools)
            return
        with stream:
            if "application/json" in stream.response.headers.get("content-type", ""):
                reply.add(json.loads(stream.response.read()))
            else:
                for chunk in stream:
                    was_silent = not reply.has_begun
                    reply.add(chunk.to_dict(warnings=False))
                    if was_silent and reply.has_begun:
                        report("receiving", who)

    def _wait_or_stop(self, who: str, error: Exception, *, is_last: bool, pause: float) -> None:
        status = _status(error)
        detail = self._quoted(error)
        cause = _cause_of(status)
        may_be_temporary = status >= 500 or status in (408, 409, 429)
        if is_last or not may_be_temporary:
            self._stop = Stop(f"{cause}\n{detail}", unavailable=True)
            raise self._stop from None
        report("retry", who, f"{cause}: {detail[:200]}")
        time.sleep(min(asked_wait(error) or pause, LONGEST_WAIT_S))

    def _quoted(self, error: Exception) -> str:
        """Return the start of an error's message, with the key masked."""
        message = str(error)
        if len(self._key) > 8:
            message = message.replace(self._key, "...")
        return message[:500]

    def _cost(self) -> float:
        """Return the dollars spent so far, or 0 if the price is unknown."""
        price = self._orders.price
        if not price:
            return 0
        usage = Usage(
            model=self._orders.model,
            input_tokens=self._input_tokens,
            cached_tokens=self._cached_tokens,
            cache_write_tokens=self._cache_write_tokens,
            output_tokens=self._output_tokens,
        )
        return price.of(usage)

    def _admit(self) -> None:
        """Count one more step, or raise Stop if the run has ended or reached a limit."""
        limits = self._limits
        budget = self._orders.budget_usd
        with self._lock:
            if self._stop:
                raise self._stop
            if self._steps_started >= limits.max_steps:
                raise Stop(f"Stopped at the limit of {limits.max_steps} steps.", "turn_limit")
            if self._input_tokens + self._output_tokens >= limits.max_tokens:
                raise Stop(f"Stopped at the limit of {limits.max_tokens} tokens.", "token_limit")
            if budget and self._cost() >= budget:
                raise Stop(f"Stopped at the limit of ${budget:g}.", "spend_limit")
            self._steps_started += 1

    def _count(self, who: str, reply: Reply, sent: int) -> None:
        """Add a reply's usage to the totals, and report them. `sent` is an estimate of the request's tokens."""
        received = tokens_in([reply.text, reply.thoughts, [call.arguments for call in reply.calls]])
        with self._lock:
            self._calls += 1
            if not reply.usage:
                self._is_estimated = True
            self._input_tokens += reply.usage.get("prompt_tokens") or sent
            self._cached_tokens += dig(reply.usage, "prompt_tokens_details", "cached_tokens") or 0
            written = dig(reply.usage, "prompt_tokens_details", "cache_write_tokens")
            self._cache_write_tokens += written or reply.usage.get("cache_creation_input_tokens") or 0
            self._output_tokens += reply.output_tokens or received
            report(
                "usage",
                who,
                reply.text.strip(),
                model=reply.model or self._orders.model,
                calls=self._calls,
                input_tokens=self._input_tokens,
                cached_tokens=self._cached_tokens,
                cache_write_tokens=self._cache_write_tokens,
                output_tokens=self._output_tokens,
                estimated=self._is_estimated,
            )


def _status(error: Exception) -> int:
    """Return an error's HTTP status. One that has none, such as a broken connection, counts as an outage."""
    if isinstance(error, openai.APIStatusError):
        return error.status_code
    return 500


def _cause_of(status: int) -> str:
    if status >= 500:
        return "outage; check that the server is up"
    return _CAUSES.get(status, "the request was refused")


def asked_wait(error: Exception) -> float | None:
    """Return how many seconds the server asks to be left alone for, if it says."""
    if not isinstance(error, openai.APIStatusError):
        return None
    headers = dict(error.response.headers)
    for name, unit in (("retry-after-ms", 0.001), ("retry-after", 1)):
        value = headers.get(name, "")
        if _NUMBER.fullmatch(value):
            return max(float(value) * unit, 0.001)
    return None
