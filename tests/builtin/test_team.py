import re
import threading

from support.chat import BREAK, DONE, GIVE_UP, MEND, offered, plan, results, said, write
from support.servers import Call, Refusal


def role_of(request):
    brief = request["messages"][1]["content"]
    if subtask := re.search(r"Your sub-task: (\w+)", brief):
        return subtask[1]
    if "its reviewer" in brief:
        return "reviewer"
    return "planner"


def cast(server, **scripts):
    """Script the planner, the reviewer, and the workers of each sub-task. Return the requests of each."""
    seen = {role: [] for role in scripts}

    def reply(request):
        role = role_of(request)
        seen[role].append(request)
        answer = scripts[role].pop(0)
        if callable(answer):
            return answer()
        return answer

    server.play(reply)
    return seen


def test_workers_with_different_files_run_side_by_side_in_their_own_contexts(task, server):
    meeting = threading.Barrier(2, timeout=60)

    def once_both_have_asked(reply):
        def answer():
            meeting.wait()
            return reply

        return answer

    seen = cast(
        server,
        planner=[["A private thought.", plan("Fix shop/cart.py", "Add shop/new.py", "Polish shop/new.py")], DONE],
        Fix=[once_both_have_asked([MEND, write("shop/new.py", "# stolen\n")]), DONE],
        Add=[once_both_have_asked([write("shop/new.py"), DONE])],
        Polish=[[Call("edit_file", {"path": "shop/new.py", "old": "1", "new": "2"}), DONE]],
        reviewer=[DONE],
    )
    attempt = task.attempt("builtin-team")
    assert "not among your sub-task's files" in results(seen["Fix"][1])[1]
    assert "private thought" not in said(seen["Fix"][1])
    assert 'Done: \\"Add\\"' in said(seen["Polish"][0])
    assert "+X = 2" in said(seen["reviewer"][0])
    for role in ("planner", "reviewer"):
        assert "write_file" not in offered(seen[role][0])
        assert "edit_file" not in offered(seen[role][0])
    assert attempt.run.model_calls == 7
    assert attempt.run.output_tokens == 700
    assert task.grade(attempt).passed


def test_a_worker_that_fails_is_replaced_and_a_reviewers_objection_is_heard(task, server):
    objection = Call("finish", {"outcome": "failed", "evaluation": "It needs a note."})
    seen = cast(
        server,
        planner=[plan("Fix"), DONE, plan("Note"), DONE],
        Fix=[[BREAK, GIVE_UP], [MEND, DONE]],
        Note=[[write("shop/note.py"), DONE]],
        reviewer=[objection, "Looks good.", "As I said."],
    )
    attempt = task.attempt("builtin-team")
    second_worker = said(seen["Fix"][1])
    assert "That was the wrong file." in second_worker
    assert "a wrong turn" not in second_worker
    assert "The reviewer says: It needs a note." in said(seen["planner"][2])
    assert b"wrong turn" not in attempt.patch
    assert b"note.py" in attempt.patch


def test_after_two_failed_workers_the_planner_hears_the_lesson(task, server):
    seen = cast(server, planner=[plan("Fix", "Later"), GIVE_UP], Fix=[[BREAK, GIVE_UP]] * 2)
    assert task.attempt("builtin-team").patch == b""
    assert "Lesson:" in said(seen["planner"][1])


def test_an_outage_of_one_worker_is_the_trials(task, server):
    cast(server, planner=[plan("Fix shop/cart.py", "Add shop/new.py")], Fix=[[MEND, DONE]], Add=[Refusal(401)])
    assert "the key was refused" in task.attempt("builtin-team").run.unavailable
