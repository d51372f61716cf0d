"""What an answer would cost and take, and what a budget could prove. Nothing is spent to find out."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from pytest_autogpt.analysis import power
from pytest_autogpt.analysis.audit import proof_for
from pytest_autogpt.analysis.recommendation import WEIGHTS, proofs_for
from pytest_autogpt.core.text import columns, count, dollars
from pytest_autogpt.reports import measures as words
from pytest_autogpt.reports.terminal import wrapped
from pytest_autogpt.run.expectation import Expectation
from pytest_autogpt.run.plan import Arm, Plan
from pytest_autogpt.run.result import RunResult
from pytest_autogpt.store.counted import usual_cost, usual_duration
from pytest_autogpt.store.store import Store
from pytest_autogpt.tasks.funnel import more_sources

SUPPOSED_COSTS = (0.25, 1.0)
"""The range of a trial's cost that a plan supposes, and says so, while none is stored."""


@dataclass(frozen=True, kw_only=True)
class AnswerPrice:
    """What it would take to prove one effect, four times in five."""

    size: str
    measure: str
    effect: float
    tasks: int
    trials: int
    """Those that are not stored yet."""
    cost_usd: float | None
    seconds: float | None


@dataclass(frozen=True, kw_only=True)
class Quote:
    """The object that ``compare --plan --json`` prints."""

    variants: list[str]
    objective: str
    tasks: int
    stored_trials: int
    budget_usd: float | None
    trial_costs_usd: dict[str, float | None]
    answers: list[AnswerPrice]
    notes: list[str]


def proofs_of(plan: Plan) -> dict[str, float]:
    """Return the evidence that a run's answer needs on each measure that could give it."""
    objective = plan.config.objective()
    if half := plan.arms[0].half:
        return dict.fromkeys((objective, "cost"), proof_for(len(half.parts)))
    measures = [name for name in WEIGHTS[objective] if name != "accepted" or plan.config.checks]
    return proofs_for(objective, len(plan.arms), measures)


def make_quote(result: RunResult, store: Store, workers: int) -> Quote:
    plan = result.plan
    expectation = result.expectation
    objective = plan.config.objective()
    proofs = proofs_of(plan)
    costs = {arm.revision.id: _trial_cost(arm, store) for arm in plan.arms}
    durations = {arm.revision.id: usual_duration(arm.revision, store) for arm in plan.arms}
    answers = []
    measures = [objective]
    if objective != "cost" and "cost" in proofs:
        measures.append("cost")
    for measure in measures:
        for size, effect in (("large", power.LARGE_EFFECT), ("small", power.SMALL_EFFECT)):
            tasks = power.tasks_needed(measure, effect, power.usual_noise(measure, plan.repeat), proofs[measure])
            trials = _trials_to_buy(plan, expectation, tasks)
            seconds = _total(trials, durations)
            answer = AnswerPrice(
                size=size,
                measure=measure,
                effect=effect,
                tasks=tasks,
                trials=sum(trials.values()),
                cost_usd=_total(trials, costs),
                seconds=seconds and round(seconds / workers),
            )
            answers.append(answer)
    tasks = len({slot.task.id for slot in expectation.slots})
    notes = list(_notes(result, store, costs, answers[0], tasks))
    return Quote(
        variants=[arm.revision.variant for arm in plan.arms],
        objective=objective,
        tasks=tasks,
        stored_trials=len(expectation.with_outlook("stored")),
        budget_usd=result.budget.cap or None,
        trial_costs_usd={arm.revision.variant: costs[arm.revision.id] for arm in plan.arms},
        answers=answers,
        notes=[*notes, *result.left_out, *result.warnings],
    )


def render_quote(quote: Quote, command: str) -> Iterator[str]:
    """`command` is the one that would ask the question."""
    costs = quote.trial_costs_usd
    prices = [f"{dollars(cost)} with {name}" for name, cost in costs.items() if cost is not None]
    yield f"Nothing was run. The variants are {', '.join(quote.variants)}, and the objective is {quote.objective}."
    if prices:
        yield f"By the stored trials, a trial costs {', '.join(prices)}."
    yield ""
    rows = [["to prove", "", "tasks", "new trials", "cost", "agents' time"]]
    for answer in quote.answers:
        effect = words.size_of(answer.measure, answer.effect)
        figures = [f"{answer.tasks:,}", f"{answer.trials:,}", _cost(answer), _duration(answer.seconds)]
        rows.append([f"a {answer.size} effect", effect, *figures])
    yield from columns(rows)
    yield ""
    yield from wrapped("That many tasks give an answer four times in five. The run stops as soon as it has one.")
    for note in quote.notes:
        yield from wrapped(note)
    if quote.budget_usd:
        yield f"Next: {command}, which spends up to {dollars(quote.budget_usd)}"
    else:
        yield f"Next: {command}, which spends with no cap"


def _trial_cost(arm: Arm, store: Store) -> float | None:
    if arm.is_free:
        return 0
    return usual_cost(arm.revision, store)


def _cost(answer: AnswerPrice) -> str:
    if answer.cost_usd is not None:
        return dollars(answer.cost_usd)
    least, most = (answer.trials * cost for cost in SUPPOSED_COSTS)
    return f"${least:,.0f} to ${most:,.0f}"


def describe_reach(plan: Plan, tasks: int, repeats: int, store: Store, task_price: float | None) -> str:
    """Say what `tasks` tasks could prove. If that is nothing, name what could be answered.

    `task_price` is what all the arms cost on one task, if it is the budget that limits them.
    """
    objective = plan.config.objective()
    proofs = proofs_of(plan)
    question = "a comparison"
    if half := plan.arms[0].half:
        question = f"an audit of {count(len(half.parts), 'part')}"
    question += f" on {count(tasks, 'task')}"
    effect = power.smallest_effect(objective, tasks, repeats, proofs[objective])
    if effect and effect <= power.LARGEST_LIKELY:
        return f"the smallest effect that {question} could detect is about {words.size_of(objective, effect)}"
    line = f"{question} is too small to detect any effect on {objective}"
    if tasks >= power.fewest_tasks(objective, proofs[objective]):
        line = f"{question} can prove nothing on {objective}, unless one side wins nearly every task"
    return f"{line}. {' '.join(_what_could_be_answered(plan, tasks, repeats, store, task_price))}"


def _what_could_be_answered(
    plan: Plan, tasks: int, repeats: int, store: Store, task_price: float | None
) -> Iterator[str]:
    objective = plan.config.objective()
    if objective != "cost" and not plan.arms[0].half:
        proof = proofs_for("cost", len(plan.arms), ["accepted"])["cost"]
        if saving := power.smallest_effect("cost", tasks, repeats, proof):
            yield f'It could answer whether one variant costs {saving:.0%} less, with objective = "cost" under [bench].'
    effect = power.LARGE_EFFECT
    noise = power.usual_noise(objective, plan.repeat)
    needed = power.tasks_needed(objective, effect, noise, proofs_of(plan)[objective])
    question = f"Whether there is {words.size_of(objective, effect)} can be answered on about {needed} tasks"
    if task_price:
        yield f"{question}: with --budget {math.ceil(needed * task_price)}, or with a cheaper --model."
    else:
        yield f"{question}."
    if needed > store.task_count() and (remedy := more_sources(plan.config.bench.sources)):
        yield remedy


def _notes(
    result: RunResult, store: Store, costs: Mapping[str, float | None], large: AnswerPrice, tasks: int
) -> Iterator[str]:
    cap = result.budget.cap
    if large.cost_usd is None:
        least, most = map(dollars, SUPPOSED_COSTS)
        yield (
            f"No cost is stored for this agent and model yet, so these suppose {least} to {most} a trial. "
            "Add --limit 1 to the command below to find it out. Later runs reuse those trials."
        )
        if cap:
            price = dollars(cap / large.trials)
            yield f"The budget, {dollars(cap)}, is enough for a large effect if a trial costs up to {price}."
    elif cap and large.cost_usd > cap:
        yield f"The budget, {dollars(cap)}, is too small for a large effect on {large.measure}: see --budget."
    yield f"The question has {count(tasks, 'task')}, of the {store.task_count():,} that there are."
    if large.tasks > store.task_count() and (remedy := more_sources(result.plan.config.bench.sources)):
        yield remedy
    elif tasks < store.task_count():
        yield "--limit takes more."


def _trials_to_buy(plan: Plan, expectation: Expectation, tasks: int) -> dict[str, int]:
    """Return, for each arm, how many trials of the first `tasks` tasks are not stored."""
    task_ids = list(dict.fromkeys(slot.task.id for slot in expectation.slots))
    first = set(task_ids[:tasks])
    trials = {arm.revision.id: tasks * plan.repeat for arm in plan.arms}
    for slot in expectation.with_outlook("stored"):
        if slot.task.id in first:
            trials[slot.key.revision] -= 1
    return trials


def _total(trials: Mapping[str, int], usual: Mapping[str, float | None]) -> float | None:
    if any(usual[arm] is None for arm, number in trials.items() if number):
        return None
    return round(sum(number * (usual[arm] or 0) for arm, number in trials.items()), 2)


def _duration(seconds: float | None) -> str:
    if seconds is None:
        return "unknown"
    if seconds < 90 * 60:
        return count(max(1, round(seconds / 60)), "minute")
    return count(round(seconds / 3600), "hour")
