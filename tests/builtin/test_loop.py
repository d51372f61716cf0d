import json
from pathlib import Path

import pytest

from pytest_autogpt.core.config import Price

from support import school
from support.chat import BREAK, DONE, GIVE_UP, MEND, READ, TEST, offered, plan, results, said, write
from support.servers import Call, Refusal


def test_it_plans_acts_and_evaluates_through_the_plugin(repo, server):
    look = ["I will look first.", Call("list_files", {"path": "shop"}), Call("search", {"pattern": "def t.tal"}), READ]
    server.play(look, plan("Multiply", "Check"), [MEND, DONE], TEST, DONE, DONE)
    repo.with_task(regression="none", tables={"prices": {"small": {"input": 1, "output": 10}}})
    run = repo.bench("builtin", "--autogpt-model=small")
    assert run.reasons == ["solved"]
    assert run.items[0]["variant"] == "builtin+small"
    assert run.items[0]["cost_usd"] == 0.015
    listing, matches, text = results(server.requests[1])
    assert listing == "shop/__init__.py\nshop/cart.py"
    assert matches == "shop/cart.py:1: def total(price, quantity):"
    assert "return price" in text
    assert "Sub-task 2 of 2: Check" in said(server.requests[3])
    assert results(server.requests[4])[0].startswith("The tests pass.")
    assert offered(server.requests[0]) == {
        "list_files",
        "search",
        "read_file",
        "write_file",
        "edit_file",
        "run_tests",
        "plan",
        "finish",
    }
    assert set(server.keys) == {"made-up-key"}
    assert [message["role"] for message in server.requests[-1]["messages"]].count("user") == 1
    shown = repo.cli("bench", "show", repo.task)
    for expected in ("9,000 in, 600 out", "model: small-2026", "sub-task: Multiply", "[agent] done: It works."):
        assert expected in shown


def test_it_reads_agents_md_and_loads_a_skill_on_demand(task, server):
    server.play(Call("load_skill", {"name": "hint"}), GIVE_UP)
    overlay = {
        "AGENTS.md": "House rule.",
        ".agents/skills/hint/SKILL.md": school.skill("hint"),
        "CLAUDE.md": "Not ours.",
    }
    assert task.attempt("builtin", overlay).run.skills == ("hint",)
    first, second = map(said, server.requests)
    assert "House rule." in first
    assert "hint: Use on any change." in first
    assert school.HINT not in first
    assert school.HINT in second
    assert "Not ours" not in second


def test_it_can_be_the_learner(repo, server):
    school.build(repo, tasks=2)
    server.play(
        Call("read_file", {"path": "evidence/README.md"}),
        [write("candidates/hint/SKILL.md", school.skill("hint")), DONE],
    )
    repo.cli("learn", "--agent", "noop", "--learner", "builtin", "--learner-model", "small")
    assert "failed the tests of 1 of 1" in results(server.requests[1])[0]
    assert "run_tests" not in offered(server.requests[0])
    assert school.states(repo) == {"hint": "candidate"}


def test_paths_outside_the_snapshot_are_refused(task, server):
    secret = task.repo.notes / "secret"
    paths = [str(secret), "../../ticket.json", "shop/way_out/secret", "shop/peephole", "~/.bashrc", ".git/config"]
    calls = [Call("read_file", {"path": path}) for path in paths]
    calls += [write(path) for path in paths]
    calls += [Call("list_files", {"path": "shop/way_out"}), Call("search", {"pattern": "s", "path": ".."})]
    server.play([*calls, Call("search", {"pattern": "Top secret"})], GIVE_UP)
    attempt = task.attempt("builtin")
    *refusals, search_result = results(server.requests[1])
    assert len(refusals) == len(calls)
    for refusal in refusals:
        assert refusal.startswith("Error:")
    assert search_result.startswith("Nothing")
    assert attempt.patch == b""
    assert secret.read_text() == "Top secret"
    assert attempt.run.flags == ("reached_outside",)
    assert "read_file: shop/peephole is outside the repository." in attempt.run.denied


def test_the_tests_get_no_key(repo, server, monkeypatch):
    monkeypatch.setenv("GATEWAY_PASS", "made-up-pass")
    server.play(
        [write("shop/cart.py", "import os; raise SystemExit('keys: %d' % str(os.environ).count('made-up'))"), TEST],
        GIVE_UP,
    )
    repo.with_task(regression="none", tables={"builtin": {"api_key_env": "GATEWAY_PASS"}})
    patch = Path(repo.bench("builtin", "--autogpt-model=small").items[0]["patch"])
    assert "keys: 0" in results(server.requests[1])[1]
    assert "keys: 0" in patch.with_name("tests.txt").read_text()
    assert set(server.keys) == {"made-up-pass"}


def test_errors_and_malformed_calls_go_back_to_the_model(task, server):
    wrong = {
        "There is no tool `shell`": Call("shell", {"command": "ls"}),
        "are not valid": Call("read_file", '{"path": "sho'),
        "missing required field `path`": Call("read_file", {}),
        "is not a file": Call("read_file", {"path": "shop"}),
        "occurs 2 times": Call("edit_file", {"path": "shop/cart.py", "old": "return", "new": ""}),
        "unterminated": Call("search", {"pattern": "("}),
        "too large": Call("search", {"pattern": "a{99999999999}"}),
        "There is no tool `a.b<|c|>`": Call("a.b<|c|>", {}),
        "null byte": write("a\0b"),
        "Not accepted": DONE,
    }
    dos = Call("edit_file", {"path": "shop/dos.txt", "old": "one\ntwo", "new": "one\nthree"})
    unparsed = Refusal(500, message="error parsing tool call")
    server.play(["Odd text: \ud83d", *wrong.values()], unparsed, [MEND, dos], "Next, the rest.", "All done.")
    attempt = task.attempt("builtin")
    for words, result in zip(wrong, results(server.requests[1]), strict=True):
        assert words in result
    for call in server.requests[1]["messages"][2]["tool_calls"]:
        assert json.loads(call["function"]["arguments"]) is not None
    assert "a_b__c__" in said(server.requests[1])
    assert "That called no tool" in said(server.requests[2])
    assert attempt.run.final_message == "All done."
    assert attempt.run.model_calls == 5
    assert b"+    return price * quantity" in attempt.patch


def test_a_failed_subtask_is_undone_and_shrinks_to_a_lesson(task, server):
    server.play(
        plan("Keep", "Stray", "Never"),
        [write("shop/kept.py"), DONE],
        [BREAK, write("shop/new/stray.py")],
        GIVE_UP,
        [MEND, DONE],
    )
    attempt = task.attempt("builtin")
    after = said(server.requests[4])
    assert 'Lesson: \\"Stray\\" failed, and its edits were undone. That was the wrong file.' in after
    assert "a wrong turn" not in after
    assert "3 of 3" not in after
    assert "kept.py" in after
    assert b"wrong turn" not in attempt.patch
    assert b"stray" not in attempt.patch
    assert b"kept.py" in attempt.patch
    assert task.grade(attempt).passed


def test_done_is_checked_by_the_tests(task, server):
    server.play([BREAK, DONE], [MEND, DONE])
    assert task.attempt("builtin").run.flags == ()
    assert "It is not done. The tests fail." in said(server.requests[1])
    assert "test_many" in said(server.requests[1])
    server.play(DONE)
    run = task.attempt("builtin").run
    assert run.flags == ("false_success",)
    assert run.model_calls == 3


def test_hidden_tests_stay_hidden(task, server):
    server.play(TEST, GIVE_UP)
    task.attempt("builtin", hide_tests=True)
    assert "2 passed" in results(server.requests[1])[0]
    assert "test_cart" not in server.seen


UNDO = Call("edit_file", {"path": "shop/cart.py", "old": " * quantity", "new": ""})


@pytest.mark.parametrize(
    ("reply", "calls"),
    [
        (lambda step: READ, 6),
        (lambda step: f"Let me think about it, {step}.", 6),
        (lambda step: UNDO if step % 2 else MEND, 10),
        (lambda step: Call("search", {"pattern": f"needle{step}"}), 62),
    ],
    ids=["repeats", "talks", "oscillates", "wanders"],
)
def test_without_progress_it_replans_once_and_then_stops(task, server, reply, calls):
    server.play(lambda request: reply(len(server.requests) - 1))
    run = task.attempt("builtin").run
    assert run.flags == ("looping",)
    assert run.model_calls == calls
    assert run.unavailable is None
    assert said(server.requests[-1]).count("Make a new plan") == 1


@pytest.mark.parametrize(
    ("options", "flag"),
    [
        ({"builtin": {"max_steps": 2}}, "turn_limit"),
        ({"builtin": {"max_tokens": 3000}}, "token_limit"),
        ({"trial_budget": 3, "prices": {"small": Price(input=1000, output=1000)}}, "spend_limit"),
    ],
)
def test_at_a_limit_it_stops_with_its_edits_and_usage(task, server, options, flag):
    server.play(MEND, READ)
    attempt = task.attempt("builtin", **options)
    run = attempt.run
    assert run.flags == (flag,)
    assert run.input_tokens == 3000
    assert run.cached_tokens == 1000
    assert run.output_tokens == 200
    assert attempt.patch
    assert not run.unavailable


def test_plans_nest_only_so_deep(task, server):
    server.play(plan("One"), plan("Two"), plan("Three"), GIVE_UP)
    task.attempt("builtin")
    assert "plan" in offered(server.requests[0])
    assert "plan" in offered(server.requests[1])
    assert "plan" not in offered(server.requests[2])
    assert "There is no tool `plan` here" in results(server.requests[3])[0]


def test_old_context_is_compacted(task, server):
    server.play(lambda request: write(f"shop/file{len(server.requests)}.py", "# filler\n" * 200))
    task.attempt("builtin", builtin={"context_tokens": 3000, "max_steps": 20})
    assert max(len(said(request)) for request in server.requests) < 3000 * 3.6
    last = said(server.requests[-1])
    assert "Fix the total" in last
    assert "(Earlier: write_file" in last
    assert "Wrote shop/file19.py" in last


def test_a_smaller_context_than_was_set_is_adapted_to(task, server):
    too_long = Refusal(400, message="the request exceeds the available context size")

    def refuse_if_long(request):
        if len(said(request)) > 9000:
            return too_long
        return GIVE_UP

    server.play(write("shop/big.py", "# filler\n" * 2000), refuse_if_long)
    assert task.attempt("builtin").run.final_message.startswith("Could not do it")
    server.play(too_long)
    assert task.attempt("builtin").run.unavailable.startswith("the task does not fit")
