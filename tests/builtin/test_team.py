import re
import threading

from support.chat import BREAK, DONE, GIVE_UP, MEND, offered, plan, results, said, write
from support.servers import Call, Refusal


def cast(server, **scripts):
    """Replies for the planner, the reviewer, and the workers of each sub-task. Returns the requests of each."""
    seen = {role: [] for role in scripts}

    def reply(request):
        brief = request["messages"][1]["content"]
        subtask = re.search(r"Your sub-task: (\w+)", brief)
        role = subtask[1] if subtask else "reviewer" if "its reviewer" in brief else "planner"
        seen[role].append(request)
        answer = scripts[role].pop(0)
        return answer() if callable(answer) else answer

    server.play(reply)
    return seen


def test_workers_with_different_files_run_side_by_side_in_their_own_contexts(task, server):
    meeting = threading.Barrier(2, timeout=60)

    def once_both_have_asked(reply):
        return lambda: [meeting.wait(), reply][1]

    seen = cast(
        server,
        planner=[["A private thought.", plan("Mend shop/cart.py", "Add shop/new.py", "Polish shop/new.py")], DONE],
        Mend=[once_both_have_asked([MEND, write("shop/new.py", "# stolen\n")]), DONE],
        Add=[once_both_have_asked([write("shop/new.py"), DONE])],
        Polish=[[Call("edit_file", {"path": "shop/new.py", "old": "1", "new": "2"}), DONE]],
        reviewer=[DONE],
    )
    attempt = task.attempt("builtin-team")
    assert "not among your sub-task's files" in results(seen["Mend"][1])[1]
    assert "private thought" not in said(seen["Mend"][1])
    assert 'Done: \\"Add\\"' in said(seen["Polish"][0])
    assert "+X = 2" in said(seen["reviewer"][0])
    assert not {"write_file", "edit_file"} & (offered(seen["planner"][0]) | offered(seen["reviewer"][0]))
    assert (attempt.run.model_calls, attempt.run.output_tokens) == (7, 700)
    assert task.grade(attempt).passed


def test_a_worker_that_fails_is_replaced_and_a_reviewers_objection_is_heard(task, server):
    objection = Call("finish", {"outcome": "failed", "evaluation": "It needs a note."})
    seen = cast(
        server,
        planner=[plan("Mend"), DONE, plan("Note"), DONE],
        Mend=[[BREAK, GIVE_UP], [MEND, DONE]],
        Note=[[write("shop/note.py"), DONE]],
        reviewer=[objection, "Looks good.", "As I said."],
    )
    attempt = task.attempt("builtin-team")
    second_worker = said(seen["Mend"][1])
    assert ("That was the wrong file." in second_worker, "a wrong turn" in second_worker) == (True, False)
    assert "The reviewer says: It needs a note." in said(seen["planner"][2])
    assert (b"wrong turn" in attempt.patch, b"note.py" in attempt.patch) == (False, True)


def test_after_two_failed_workers_the_planner_hears_the_lesson(task, server):
    seen = cast(server, planner=[plan("Mend", "Later"), GIVE_UP], Mend=[[BREAK, GIVE_UP]] * 2)
    assert task.attempt("builtin-team").patch == b""
    assert "Lesson:" in said(seen["planner"][1])


def test_an_outage_of_one_worker_is_the_trials(task, server):
    cast(server, planner=[plan("Mend shop/cart.py", "Add shop/new.py")], Mend=[[MEND, DONE]], Add=[Refusal(401)])
    assert "the key was refused" in task.attempt("builtin-team").run.unavailable
