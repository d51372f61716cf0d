"""The agent's loop: plan, then act on each sub-task and evaluate it."""

from collections import deque
from collections.abc import Hashable, Sequence
from typing import ClassVar

from pytest_autogpt.agents.builtin import tools
from pytest_autogpt.agents.builtin.client import Model, TooLongError
from pytest_autogpt.agents.builtin.conversation import Call, Conversation
from pytest_autogpt.agents.builtin.orders import Orders, Stop, report
from pytest_autogpt.agents.builtin.reply import Reply
from pytest_autogpt.agents.builtin.tools import Finish, Plan, SubTask, Tool, ToolError
from pytest_autogpt.agents.builtin.workbench import Edits, OutsideError, Workbench
from pytest_autogpt.core.text import one_line

MOST_REPEATS = 3
RECENT_STEPS = 9
MOST_STEPS_WITHOUT_EDIT = 30
MOST_FALSE_CLAIMS = 3

STALLED = Finish("failed", "It made no progress.")

_SYSTEM = """\
You are a software engineer. You work alone in a repository, through tools; nobody will answer questions.
In each reply, say in a sentence what you intend, then call tools. Make several calls at once where you can.
Read code before you edit it, and change as little as will do. Before you call finish, evaluate the result."""


class Watchdog:
    """Notices, within one goal, that the agent is going round in circles."""

    def __init__(self) -> None:
        self._recent: deque[Hashable] = deque(maxlen=RECENT_STEPS)
        self._states: set[Hashable] = set()
        self._idle = 0

    def is_stuck(self, calls: Sequence[Call], edits: Edits) -> bool:
        """Record a step, and return whether the agent is stuck.

        It is stuck if it has lately repeated the same calls on the same files several times, or if the files have
        reached no new state for a long time.
        """
        state = hash(frozenset(edits.changes().items()))
        if state in self._states:
            self._idle += 1
        else:
            self._idle = 0
        self._states.add(state)
        step = (state, frozenset((call.name, call.arguments) for call in calls))
        self._recent.append(step)
        return self._recent.count(step) >= MOST_REPEATS or self._idle >= MOST_STEPS_WITHOUT_EDIT


class Solo:
    """One agent that plans, and then does each sub-task itself, in sequence."""

    LEAD: ClassVar = "agent"
    BRIEF: ClassVar = "Look at what you need, then call plan. When all its sub-tasks are done, call finish."

    def __init__(self, orders: Orders, model: Model, bench: Workbench) -> None:
        self.orders = orders
        self.model = model
        self.bench = bench
        self.reading: list[type[Tool]] = [tools.ListFiles, tools.Search, tools.ReadFile, Finish]
        if bench.skills:
            self.reading.append(tools.LoadSkill)
        if orders.test_cmd:
            self.reading.append(tools.RunTests)
        self._system = self._write_system_prompt()

    def run(self) -> str:
        """Work on the goal, and return the agent's final message."""
        talk = self.begin(self.LEAD, self.BRIEF)
        edits = Edits()
        for _ in range(MOST_FALSE_CLAIMS):
            result = self.work(talk, edits, depth=0)
            if result.outcome == "failed":
                return f"Could not do it: {result.evaluation}"
            objection = self.objection(edits)
            if not objection:
                return result.evaluation
            report("objection", talk.who, objection)
            talk.note(f"It is not done. {cut(objection, talk.size)}\nMend that, then call finish again.")
        raise Stop(f"Stopped, since it claimed {MOST_FALSE_CLAIMS} times to be done and was not.", "false_success")

    def begin(self, who: str, brief: str) -> Conversation:
        goal = f"{self.orders.goal.strip()}\n\n{brief}"
        return Conversation(who, self._system, goal, self.orders.settings.context_tokens)

    def objection(self, edits: Edits) -> str:
        """Return why the goal is not reached, whatever the model claims, or "" if nothing is wrong."""
        if not self.orders.test_cmd:
            return ""
        passed, output = self.bench.run_tests()
        return "" if passed else output

    def tools_for(self, talk: Conversation, depth: int) -> list[type[Tool]]:
        offered: list[type[Tool]] = [*self.reading, tools.WriteFile, tools.EditFile]
        if depth < self.orders.settings.max_depth:
            offered.append(Plan)
        return offered

    def work(self, talk: Conversation, edits: Edits, depth: int) -> Finish:
        """Take steps until the goal that `talk` ends with is done or has failed."""
        offered = self.tools_for(talk, depth)
        watchdog = Watchdog()
        may_have_finished = False
        while True:
            reply = self._ask(talk, offered)
            if reply.calls:
                decision = self._act(talk, reply, offered, edits)
                may_have_finished = False
            else:
                # Many models end with plain words. Once is taken for thinking aloud, and twice for being done.
                looks_final = reply.finish_reason == "stop" and bool(depth or edits.changes())
                decision = self._listen(talk, reply, is_claim=looks_final and may_have_finished)
                may_have_finished = looks_final
            match decision:
                case Finish() as result:
                    report("evaluation", talk.who, f"{result.outcome}: {result.evaluation}")
                    return result
                case Plan(subtasks):
                    intents = " | ".join(subtask.intent for subtask in subtasks)
                    report("plan", talk.who, f"plan: {intents}")
                    self.carry_out(talk, subtasks, edits, depth + 1)
            if watchdog.is_stuck(reply.calls, edits):
                talk.stalls += 1
                watchdog = Watchdog()
                report("stall", talk.who, "no progress")
                if talk.stalls > 1 and talk.who == self.LEAD:
                    raise Stop("Stopped, since it made no progress even with a new plan.", "looping")
                if depth:
                    return STALLED
                talk.note("You are making no progress. Make a new plan that takes another way.")

    def carry_out(self, talk: Conversation, subtasks: Sequence[SubTask], parent: Edits, depth: int) -> None:
        for number, subtask in enumerate(subtasks, 1):
            mark = talk.mark()
            talk.note(f"Sub-task {number} of {len(subtasks)}: {subtask.intent}\nDo just this, then call finish.")
            result = self.attempt(talk, subtask, Edits(parent), depth)
            if result.outcome == "failed":
                talk.shrink(mark, f"{lesson(subtask, result)} The rest of that plan is dropped: make a new one.")
                return
        talk.note("All those sub-tasks are done. Evaluate the goal that they were for, and go on or call finish.")

    def attempt(self, talk: Conversation, subtask: SubTask, edits: Edits, depth: int) -> Finish:
        report("intent", talk.who, f"sub-task: {subtask.intent}")
        result = self.work(talk, edits, depth)
        if result.outcome == "failed":
            edits.undo()
        return result

    def _ask(self, talk: Conversation, offered: Sequence[type[Tool]]) -> Reply:
        schemas = [tools.schema_of(tool) for tool in offered]
        while True:
            try:
                return self.model.ask(talk.who, talk.messages(), schemas)
            except TooLongError as error:
                # Both must shrink, or one could be cut to nothing while the other is the cause.
                is_context_smaller = talk.make_smaller()
                are_replies_shorter = self.model.shorten_replies()
                if not is_context_smaller and not are_replies_shorter:
                    # If even the first request is refused, the model has not been measured at all.
                    cause = f"the task does not fit the model's context; give the server a larger one\n{error}"
                    raise Stop(cause, "context_limit", unavailable=not self.model.has_answered) from None

    def _listen(self, talk: Conversation, reply: Reply, *, is_claim: bool) -> Finish | None:
        """Answer a reply that called no tool. If `is_claim`, take it as saying that the work is done."""
        answer = "That called no tool. Call one, or call finish."
        finish = None
        if is_claim:
            answer = "Noted."
            finish = Finish("done", reply.text)
        talk.step(reply.text, reply.thoughts, [], answer + self._if_cut_off(talk, reply))
        return finish

    def _if_cut_off(self, talk: Conversation, reply: Reply) -> str:
        if reply.finish_reason != "length":
            return ""
        report("cut_off", talk.who, "Replies were cut off at their limit. Raise reply_tokens under [builtin].")
        return f" Your reply was cut off at {self.model.reply_tokens} tokens: think and write less at a time."

    def _act(self, talk: Conversation, reply: Reply, offered: Sequence[type[Tool]], edits: Edits) -> Tool | None:
        """Run a reply's tool calls in order. Return its plan or finish call, if it has one that was accepted."""
        results = []
        decision = None
        has_error = False
        for call in reply.calls:
            report("call", talk.who, f"> {call.name} {one_line(call.arguments, 300)}")
            try:
                tool = tools.parse(call, offered)
                claims_done = isinstance(tool, Finish) and tool.outcome == "done"
                if not isinstance(tool, Plan | Finish):
                    result = self.bench.use(tool, edits)
                elif decision or (has_error and claims_done):
                    raise ToolError("Not accepted: an earlier call of this reply failed, or planned or finished.")
                else:
                    result = "Accepted."
                    decision = tool
                if isinstance(tool, tools.LoadSkill):
                    report("skill", talk.who, name=tool.name)
            # Whatever a call brings about is the model's doing, and must not end the trial as an error.
            except Exception as error:
                result = f"Error: {error}{self._if_cut_off(talk, reply)}"
                has_error = True
                _report_failed_call(talk.who, call, error)
            results.append((call, cut(result, talk.size, len(reply.calls))))
        talk.step(reply.text, reply.thoughts, results)
        return decision

    def _write_system_prompt(self) -> str:
        parts = [_SYSTEM]
        if instructions := self.bench.instructions().strip():
            parts.append(f"The repository's AGENTS.md:\n{instructions}")
        if self.bench.skills:
            skills = "\n".join(f"- {name}: {description}" for name, description in self.bench.skills.items())
            parts.append(f"Skills. Before work that one of them describes, read it with load_skill:\n{skills}")
        return "\n\n".join(parts)


def _report_failed_call(who: str, call: Call, error: Exception) -> None:
    message = one_line(f"{call.name}: {error}")
    if isinstance(error, OutsideError):
        report("denied", who, message, flag="reached_outside")
    else:
        report("error", who, message, flag="")


def lesson(subtask: SubTask, result: Finish) -> str:
    """Return the line that tells the model why a sub-task failed."""
    intent = one_line(subtask.intent, 120)
    return f'Lesson: "{intent}" failed, and its edits were undone. {one_line(result.evaluation)}'


def cut(text: str, size: int, sharing: int = 1) -> str:
    """Truncate a result, so that the `sharing` results of one step fill at most about half of the context."""
    room = max(500, 2 * size // max(2, sharing))
    if len(text) <= room:
        return text
    return f"{text[:room]}\n(Cut here. Read the rest a part at a time.)"
