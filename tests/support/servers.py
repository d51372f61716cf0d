"""Scripted model servers on loopback. They play back a list of replies; no model is involved."""

import itertools
import json
import threading
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

HANG = object()
"""A reply that never comes."""


@dataclass
class Call:
    tool: str
    arguments: object
    namespace: str = ""


class Cut(str):
    """Text that ends for a reason of its own."""

    def because(self, reason):
        self.reason = reason
        return self


@dataclass
class Refusal:
    status: int
    kind: str = "api_error"
    message: str = "scripted refusal"
    headers: dict = field(default_factory=dict)
    extra: dict = field(default_factory=dict)


@dataclass
class Raw:
    """Sent as it is, and then the connection is closed."""

    text: str
    kind: str = "text/event-stream"
    headers: dict = field(default_factory=dict)


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def log_message(self, *args):
        pass

    def do_GET(self):
        page = self.server.page(self.path)
        self._send(426 if page is None else 200, "application/json", json.dumps(page or {}))

    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        reply = self.server.next_reply(body | {"route": self.path}, self.headers)
        if reply is HANG:
            self.server.closing.wait(120)
        elif isinstance(reply, Refusal):
            self._send(reply.status, "application/json", json.dumps(self.server.refusal(reply)), reply.headers)
        elif isinstance(reply, Raw):
            self._send(200, reply.kind, reply.text, reply.headers)
            self.close_connection = True
        else:
            events = self.server.events(reply if isinstance(reply, list) else [reply], body)
            text = "".join(map(self.server.frame, events))
            self._send(200, "text/event-stream", text, self.server.headers)

    def _send(self, status, kind, text, headers=()):
        self.send_response(status)
        for name, value in {"Content-Type": kind, "Content-Length": len(text.encode()), **dict(headers)}.items():
            self.send_header(name, str(value))
        self.end_headers()
        self.wfile.write(text.encode())


class _Scripted(ThreadingHTTPServer):
    """A reply is text, a Call, a list of Calls, a Refusal, Raw, HANG, or a function of the request that gives one.

    The last reply is repeated for ever.
    """

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.headers, self.ids, self.closing = {}, itertools.count(1), threading.Event()
        self.play("Nothing to do.")
        threading.Thread(target=self.serve_forever, args=[0.02], daemon=True).start()

    def play(self, *replies):
        self.replies, self.requests, self.keys = list(replies), [], []

    def next_reply(self, body, headers):
        self.requests.append(body)
        key = headers.get("x-api-key") or headers.get("x-goog-api-key")
        self.keys.append(key or headers.get("Authorization", "").removeprefix("Bearer "))
        reply = self.replies.pop(0) if len(self.replies) > 1 else self.replies[0]
        return reply(body) if callable(reply) else reply

    @property
    def seen(self):
        """All that reached the model."""
        return json.dumps(self.requests)

    def page(self, path):
        return None

    def refusal(self, reply):
        error = {"type": reply.kind, "code": reply.kind, "message": reply.message, **reply.extra}
        return {"type": "error", "error": error}

    def frame(self, event):
        return f"event: {event['type']}\ndata: {json.dumps(event)}\n\n"

    def handle_error(self, request, client_address):
        pass

    def __exit__(self, *_):
        self.closing.set()
        self.shutdown()
        self.server_close()


class Messages(_Scripted):
    """Anthropic's Messages API. Each reply counts 1,000 input tokens, 500 cached and 100 of output."""

    def events(self, blocks, body):
        usage = {"input_tokens": 1000, "cache_read_input_tokens": 500, "output_tokens": 1}
        message = {"id": f"msg_{next(self.ids)}", "role": "assistant", "model": body["model"], "usage": usage}
        yield {"type": "message_start", "message": {**message, "type": "message", "content": []}}
        for index, block in enumerate(blocks):
            if isinstance(block, Call):
                start = {"type": "tool_use", "id": f"toolu_{next(self.ids)}", "name": block.tool, "input": {}}
                delta = {"type": "input_json_delta", "partial_json": json.dumps(block.arguments)}
            else:
                start, delta = {"type": "text", "text": ""}, {"type": "text_delta", "text": block}
            yield {"type": "content_block_start", "index": index, "content_block": start}
            yield {"type": "content_block_delta", "index": index, "delta": delta}
            yield {"type": "content_block_stop", "index": index}
        reason = "tool_use" if isinstance(blocks[-1], Call) else getattr(blocks[-1], "reason", "end_turn")
        yield {"type": "message_delta", "delta": {"stop_reason": reason}, "usage": {"output_tokens": 100}}
        yield {"type": "message_stop"}


class Responses(_Scripted):
    """OpenAI's Responses API. Each reply counts 1,500 input tokens, 500 of them cached, and 100 of output."""

    def events(self, blocks, body):
        for block in blocks:
            if not isinstance(block, Call):
                item = {"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": block}]}
            elif isinstance(block.arguments, str):
                item = {"type": "custom_tool_call", "name": block.tool, "input": block.arguments}
            else:
                item = {"type": "function_call", "name": block.tool, "arguments": json.dumps(block.arguments)}
            call = {"call_id": f"call_{next(self.ids)}"} if isinstance(block, Call) else {}
            call |= {"namespace": block.namespace} if getattr(block, "namespace", "") else {}
            yield {"type": "response.output_item.done", "item": item | call}
        usage = {"input_tokens": 1500, "input_tokens_details": {"cached_tokens": 500}, "output_tokens": 100}
        yield {"type": "response.completed", "response": {"id": "resp", "usage": usage | {"total_tokens": 1600}}}


class Chat(_Scripted):
    """OpenAI's Chat Completions API. Each reply counts 1,500 input tokens, 500 of them cached, and 100 of output."""

    def frame(self, event):
        return f"data: {event if isinstance(event, str) else json.dumps(event)}\n\n"

    def events(self, blocks, body):
        def chunk(delta, reason=None):
            return {
                "model": f"{body['model']}-2026",
                "choices": [{"index": 0, "delta": delta, "finish_reason": reason}],
            }

        for index, block in enumerate(blocks):
            if isinstance(block, Call):
                text = block.arguments if isinstance(block.arguments, str) else json.dumps(block.arguments)
                start = {"name": block.tool, "arguments": text[:5]}
                yield chunk(
                    {
                        "tool_calls": [
                            {"index": index, "id": f"call_{next(self.ids)}", "type": "function", "function": start}
                        ]
                    }
                )
                yield chunk({"tool_calls": [{"index": index, "function": {"arguments": text[5:]}}]})
            else:
                yield chunk({"content": block})
        yield chunk({}, "tool_calls" if isinstance(blocks[-1], Call) else "stop")
        usage = {"prompt_tokens": 1500, "prompt_tokens_details": {"cached_tokens": 500}, "completion_tokens": 100}
        yield from ({"choices": [], "usage": usage}, "[DONE]")


class GitHubsModels(Chat):
    """GitHub's login for Copilot, and its models, at one address."""

    MODEL = "claude-sonnet-4.6"

    def __init__(self):
        super().__init__()
        self.paths = []

    def page(self, path):
        self.paths.append(path)
        limits = {"max_context_window_tokens": 128000, "max_prompt_tokens": 100000, "max_output_tokens": 4000}
        capabilities = {
            "type": "chat",
            "family": self.MODEL,
            "limits": limits,
            "supports": {"streaming": True, "tool_calls": True},
        }
        model = {
            "id": self.MODEL,
            "name": "A model",
            "vendor": "Scripted",
            "version": "1",
            "capabilities": capabilities,
        }
        model |= {
            "model_picker_enabled": True,
            "policy": {"state": "enabled"},
            "supported_endpoints": ["/chat/completions"],
        }
        user = {"login": "me", "chat_enabled": True, "copilot_plan": "individual", "endpoints": {"api": self.url}}
        return {"/user": user, "/copilot_internal/user": user, "/models": {"data": [model]}}.get(path)


class Generate(_Scripted):
    """Google's Gemini API. Each reply counts 1,500 input tokens, 500 of them cached, 60 of output and 40 of thought."""

    def frame(self, event):
        return f"data: {json.dumps(event)}\n\n"

    def refusal(self, reply):
        return {"error": {"code": reply.status, "status": reply.kind, "message": reply.message, **reply.extra}}

    def events(self, blocks, body):
        parts = [
            {"functionCall": {"name": block.tool, "args": block.arguments}}
            if isinstance(block, Call)
            else {"text": block}
            for block in blocks
        ]
        usage = {"promptTokenCount": 1500, "cachedContentTokenCount": 500, "totalTokenCount": 1600}
        yield {
            "candidates": [{"content": {"role": "model", "parts": parts}, "finishReason": "STOP"}],
            "usageMetadata": usage | {"candidatesTokenCount": 60, "thoughtsTokenCount": 40},
        }
