import json

import openai
import pytest

from pytest_autogpt.agents.builtin.client import asked_wait

from support.chat import DONE, GIVE_UP, MEND, TEST, results, write
from support.servers import HANG, Raw, Refusal, Responses

AT_ONCE = {"retry-after": "0"}
HALF = 'data: {"choices": [{"index": 0, "delta": {"content": "I will"}}]}\n\n'


@pytest.mark.parametrize(
    ("reply", "cause", "requests"),
    [
        (Refusal(401, message="bad key made-up-key"), "the key was refused", 1),
        (Refusal(404), "unknown model", 1),
        (Refusal(429, headers=AT_ONCE), "rate limit", 2),
        (Refusal(500, headers=AT_ONCE), "outage", 2),
        (Raw(HALF), "the stream broke off", 2),
        (Raw(HALF, headers={"Content-Length": 9999}), "outage", 2),
        (Raw(HALF + 'data: {"choices": [{"delta": {}, "finish_reason": "error"}]}\n\n'), "the stream broke off", 2),
        (Raw(HALF + "data: {not json\n\n"), "outage", 2),
    ],
    ids=["401", "404", "429", "500", "ends early", "cut off", "aborted", "garbled"],
)
def test_a_model_that_cannot_be_used_is_an_error_even_after_an_edit(task, server, reply, cause, requests):
    server.play(MEND, reply)
    attempt = task.attempt("builtin", builtin={"retries": 1})
    verdict = task.grade(attempt)
    assert verdict.reason == "agent_unavailable"
    assert len(server.requests) - 1 == requests
    assert (attempt.run.input_tokens > 1500) == isinstance(reply, Raw)
    assert cause in verdict.detail
    assert b"made-up-key" not in attempt.transcript


def test_passing_faults_and_newer_option_names_are_got_round(task, server):
    renamed = Refusal(400, message="Use 'max_completion_tokens' instead.")
    server.play(Refusal(503, headers=AT_ONCE), renamed, [MEND, DONE])
    run = task.attempt("builtin", effort="low").run
    assert run.unavailable is None
    assert run.model_calls == 1
    assert server.requests[-1]["max_completion_tokens"] == 8000
    assert server.requests[-1]["reasoning_effort"] == "low"


def test_a_server_that_neither_streams_nor_counts(task, server):
    calls = [
        {"function": {"name": "read_file", "arguments": {"path": f"shop/{name}.py"}}} for name in ("cart", "__init__")
    ]
    whole = {"choices": [{"message": {"content": None, "tool_calls": calls}, "finish_reason": "tool_calls"}]}
    server.play(Raw(json.dumps(whole), "application/json"), GIVE_UP)
    run = task.attempt("builtin").run
    assert [result.partition(",")[0] for result in results(server.requests[1])] == ["shop/cart.py", "shop/__init__.py"]
    assert run.input_tokens > 1500
    assert "estimated" in run.notes[0]


@pytest.mark.parametrize(("second", "is_outage"), [(HANG, True), (TEST, False)], ids=["silent server", "slow work"])
def test_a_timeout_keeps_the_usage_and_is_excused_only_by_silence(task, server, second, is_outage):
    server.play(write("shop/cart.py", "import time; time.sleep(60)"), second)
    run = task.attempt("builtin", timeout=8).run
    assert run.timed_out
    assert bool(run.unavailable) == is_outage
    assert run.input_tokens >= 1500


def test_a_server_that_has_never_answered_is_not_taken_for_a_clumsy_model(task, server):
    server.play(Refusal(500, message="Failed to parse input at pos 0", headers=AT_ONCE))
    run = task.attempt("builtin").run
    assert run.unavailable.startswith("outage")
    assert run.input_tokens == 0


def test_other_dialects_of_a_stream(task, server):
    def stream(*deltas, reason=None):
        chunks = [{"choices": [{"delta": delta}]} for delta in deltas]
        chunks.append({"choices": [{"finish_reason": reason}]})
        return Raw("".join(f"data: {json.dumps(chunk)}\n\n" for chunk in chunks) + "data: [DONE]\n\n")

    pieces = [
        {"tool_calls": [{"function": {"name": "read_file", "arguments": part}}]}
        for part in ('{"path": "sh', 'op/cart.py"}')
    ]
    words = [
        {"reasoning_content": "Let me "},
        {"reasoning_content": "see."},
        {"content": [{"type": "text", "text": "Reading."}]},
    ]
    server.play(stream(*words, *pieces), stream(pieces[0], reason="length"), GIVE_UP)
    run = task.attempt("builtin").run
    sent_back = server.requests[1]["messages"][2]
    assert sent_back["content"] == "Reading."
    assert sent_back["reasoning_content"] == "Let me see."
    assert [result[:12] for result in results(server.requests[1])] == ["shop/cart.py"]
    assert "cut off at 8000 tokens" in results(server.requests[2])[0]
    assert "Raise reply_tokens" in run.notes[0]


@pytest.mark.parametrize(
    ("variables", "args", "message"),
    [
        ({}, ["--autogpt-model=m"], "builtin has no endpoint or key"),
        ({"OPENAI_BASE_URL": "no-scheme"}, ["--autogpt-model=m"], "is not an endpoint"),
        ({"OPENAI_BASE_URL": "{url}"}, [], "no default model"),
        ({"OPENAI_BASE_URL": "{url}"}, ["--autogpt-model=m", "--autogpt-budget=1"], '[prices."m"]'),
    ],
)
def test_a_set_up_that_cannot_work_is_refused_first(repo, server, monkeypatch, variables, args, message):
    monkeypatch.delenv("OPENAI_BASE_URL")
    monkeypatch.delenv("OPENAI_API_KEY")
    for name, value in variables.items():
        monkeypatch.setenv(name, value.format(url=server.url))
    run = repo.with_task().bench("builtin", *args)
    assert run.status == 4
    assert message in run.output


@pytest.mark.toolchains
def test_it_works_in_the_sandbox_with_the_endpoint_in_the_config(repo, server, monkeypatch, tool):
    tool("bwrap")
    for name in ("OPENAI_BASE_URL", "OPENAI_API_KEY"):
        monkeypatch.delenv(name)
    server.play([MEND, DONE])
    repo.with_task(regression="none", runtime="sealed", sandbox=True, tables={"builtin": {"base_url": server.url}})
    run = repo.bench("builtin", "--autogpt-model=small")
    assert run.reasons == ["solved"]
    assert len(server.requests) == 1


def test_model_that_takes_tools_only_in_the_responses_api(task, monkeypatch):
    refusal = Refusal(400, message="Function tools are not supported for this model. Use /v1/responses instead.")
    thought = {"type": "reasoning", "id": "rs_1", "summary": [], "encrypted_content": "Sealed"}
    with Responses() as server:
        monkeypatch.setenv("OPENAI_BASE_URL", f"{server.url}/v1")
        remark = {"type": "message", "phase": "commentary", "content": [{"text": "I will mend it."}]}
        events = [{"type": "response.output_item.done", "item": item} for item in (thought, remark)]
        events += server.events([MEND], {})
        server.play(refusal, Raw("".join(map(server.frame, events))), DONE)
        attempt = task.attempt("builtin", effort="high")
    last = server.requests[-1]
    assert task.grade(attempt).reason == "solved"
    assert attempt.run.input_tokens == 3000
    assert attempt.run.cached_tokens == 1000
    assert last["route"] == "/v1/responses"
    assert last["reasoning"] == {"effort": "high"}
    assert last["store"] is False
    kinds = [item.get("type") or item["phase"] for item in last["input"][2:]]
    assert kinds == ["reasoning", "commentary", "function_call", "function_call_output"]


def test_server_that_refuses_stream_options_and_counts_reasoning_apart(task, server):
    events = list(server.events([MEND, DONE], {"model": "m"}))
    events[-2]["usage"] |= {"total_tokens": 1900}
    server.play(Refusal(422, message="Extra inputs: stream_options"), Raw("".join(map(server.frame, events))))
    run = task.attempt("builtin").run
    assert run.unavailable is None
    assert run.output_tokens == 400
    assert "stream_options" not in server.requests[-1]


@pytest.mark.parametrize(
    ("headers", "seconds"),
    [({"Retry-After": "7.5"}, 7.5), ({"retry-after-ms": "250", "retry-after": "1"}, 0.25), ({}, None)],
)
def test_wait_that_a_server_asks_for_is_read(server, headers, seconds):
    server.play(Refusal(429, headers=headers))
    with pytest.raises(openai.RateLimitError) as refused:
        openai.OpenAI(max_retries=0).chat.completions.create(model="m", messages=[])
    assert asked_wait(refused.value) == seconds
