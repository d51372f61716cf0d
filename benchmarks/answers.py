"""How often `compare` and `audit` give the right answer, and after how many tasks.

    python benchmarks/answers.py [--outcomes CSV] [--runs 1000] [--seed 0] [ROW ...]

Trials are simulated, or drawn from the real outcomes in CSV (see real_outcomes.py). A comparison goes through the real
stopping rule, with a look after every task, and then through the real report. The rows on real outcomes need the CSV.
"""

import argparse
import math
import random
import tempfile
from dataclasses import replace
from functools import partial
from pathlib import Path
from statistics import fmean

from made_up import revision_of
from real_outcomes import RealOutcomes

from pytest_autogpt.agents.files.parts import Part
from pytest_autogpt.analysis.outcomes import Outcomes
from pytest_autogpt.analysis.selection import Selection
from pytest_autogpt.analysis.stopping import why_stop
from pytest_autogpt.core.checks import Check, CheckResult
from pytest_autogpt.core.config import Bench, Config
from pytest_autogpt.core.records import PARTS, AgentRun, Task, Trial, Verdict
from pytest_autogpt.reports.audit import build_audit
from pytest_autogpt.reports.report import build_report
from pytest_autogpt.run.arms import HALVES
from pytest_autogpt.run.halves import balanced_halves
from pytest_autogpt.store.store import Store

SIGMA = 0.25
"""How much the log of a trial's cost varies between runs."""
CHECK = Check(forbid="anything")
RESULTS = {kept: CheckResult(kind="forbid", state="passed" if kept else "failed", rule=CHECK.key) for kept in (0, 1)}
VERDICTS = {True: Verdict(reason="solved"), False: Verdict(reason="tests_failed")}
PARTS_AUDITED = [Part(name=f"part {number}", kind="section", tokens=100, text="") for number in range(10)]
NEEDED = ("part 0", "part 1")


def trial(task, solved, cost, **kept):
    return Trial(
        id="",
        variant="",
        revision="",
        task=str(task),
        repeat=1,
        started=task,
        run=AgentRun(cost_usd=cost),
        verdict=VERDICTS[solved],
        checks={name: RESULTS[is_kept] for name, is_kept in kept.items()},
    )


def chance_of_solving(rng):
    """Return a task's chance. Its log-odds are Normal(3.7, 4), which makes a pass rate of 80%."""
    return 1 / (1 + math.exp(-rng.gauss(3.7, 4)))


def costs(prices, rng):
    size = rng.lognormvariate(0, 0.8)
    return [price * size * rng.lognormvariate(0, SIGMA) for price in prices]


def convention(size, rng):
    for task in range(size):
        chance = chance_of_solving(rng)
        sides = zip(costs((1, 1), rng), (0.35, 0.85), strict=True)
        yield [trial(task, rng.random() < chance, cost, rule=rng.random() < keeps) for cost, keeps in sides]


def cheaper(size, rng):
    for task in range(size):
        chance = chance_of_solving(rng)
        yield [trial(task, rng.random() < chance, cost) for cost in costs((1, 0.8), rng)]


def ceiling(size, rng):
    for task in range(size):
        yield [trial(task, rng.random() < 0.98, cost, rule=True) for cost in costs((1, 0.8), rng)]


def worse_and_cheaper(size, rng):
    for task in range(size):
        sides = zip(costs((1, 0.25), rng), (0.98, 0.8), strict=True)
        yield [trial(task, rng.random() < chance, cost, rule=True) for cost, chance in sides]


def real_gain(real, size, rng):
    (old, _, new), *_ = real.draw(size, 1, rng)
    for task, passes in enumerate(zip(old, new, strict=True)):
        yield [trial(task, passed, cost) for [passed], cost in zip(passes, costs((1, 1), rng), strict=True)]


def real_equals(real, variants, size, rng):
    for task, passes in enumerate(real.draw_equals(size, variants, rng)):
        yield [trial(task, passed, cost) for passed, cost in zip(passes, costs([1] * variants, rng), strict=True)]


def selection_of(names, trials):
    shown = [Outcomes(name, own) for name, own in zip(names, trials, strict=True)]
    return Selection(histories={name: [revision_of(name)] for name in names}, shown=shown)


def compare(draw, config, size, store, rng):
    """Return the report of a comparison that stops by itself, and how many tasks it took."""
    tasks = list(draw(size, rng))
    names = ["old", "new", "third", "fourth", "fifth"][: len(tasks[0])]
    for used in range(1, size + 1):
        selection = selection_of(names, zip(*tasks[:used], strict=True))
        if why_stop(selection, config, size - used):
            break
    return build_report(selection, store, config), used


def is_new_proven(report):
    return report.recommendation.proven and report.recommendation.variant == "new"


def is_proven_on_cost(report):
    return is_new_proven(report) and report.comparisons[0].measures["cost"].verdict == "better"


def comparison_rows(real):
    """Return each row's truth, its trials, its config, its most tasks, and what it counts."""
    with_check = Config(checks={"rule": CHECK})
    on_cost = Config(bench=Bench(objective="cost"))
    rows = {
        "convention": ("A convention goes from 35% to 85%", convention, with_check, 50, is_new_proven),
        "cheaper": ("20% cheaper, tests the same", cheaper, on_cost, 50, is_proven_on_cost),
        "ceiling": ("Both pass 98%; one is 20% cheaper", ceiling, with_check, 50, is_proven_on_cost),
        "trap": (
            "80% for a quarter of the cost of 98%",
            worse_and_cheaper,
            with_check,
            50,
            is_new_proven,
        ),
    }
    if real:
        rows["gain"] = ("+20 points, on real outcomes", partial(real_gain, real), Config(), 100, is_new_proven)
        for variants in (2, 5):
            rows[f"equal{variants}"] = (
                f"{variants} equal variants, on real outcomes",
                partial(real_equals, real, variants),
                Config(),
                200,
                lambda report: report.recommendation.proven,
            )
    return rows


def audit(size, rng):
    """Return the rows of the two parts that are needed, and of the rest. Each of the two lifts a convention."""
    blank = Task(id="", commit="", parent="", date="", title="", prompt="", test_files=(), source_files=())
    tasks = [replace(blank, id=str(number), prompt=str(rng.random())) for number in range(size)]
    halves = balanced_halves([part.name for part in PARTS_AUDITED], tasks, 1, {})
    trials = ([], [])
    for number, task in enumerate(tasks):
        chance = chance_of_solving(rng)
        for half, own, cost in zip(halves, trials, costs((1, 1), rng), strict=True):
            [present] = half.present[task.id]
            first, second = (rng.random() < (0.85 if part in present else 0.35) for part in NEEDED)
            made = trial(number, rng.random() < chance, cost, first=first, second=second)
            own.append(replace(made, inputs={PARTS: "\n".join(present)}))
    config = Config(checks={"first": CHECK, "second": CHECK})
    rows = build_audit(PARTS_AUDITED, selection_of(HALVES, trials), config).parts
    return [row for row in rows if row.name in NEEDED], [row for row in rows if row.name not in NEEDED]


def print_audits(runs, seed):
    print("\n| Tasks | Either is cut | Both are found | Another part gets a finding |\n|---:|---:|---:|---:|")
    for size in (9, 60):
        rng = random.Random(seed)
        audits = [audit(size, rng) for _ in range(runs)]
        cut = fmean(not all(row.kept for row in needed) for needed, _ in audits)
        found = fmean(all(row.finding == "helps" for row in needed) for needed, _ in audits)
        wrong = fmean(any(row.finding in ("helps", "harms") for row in rest) for _, rest in audits)
        print(f"| {size} | {cut:.1%} | {found:.1%} | {wrong:.1%} |", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("rows", nargs="*", help="convention, cheaper, ceiling, trap, gain, equal2, equal5 or audit")
    parser.add_argument("--outcomes", type=Path)
    parser.add_argument("--runs", type=int, default=1000)
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    real = RealOutcomes(options.outcomes) if options.outcomes else None
    print("| Truth | At most | Recommended as proven | Tasks on average |\n|---|---:|---:|---:|")
    with tempfile.TemporaryDirectory() as folder, Store(Path(folder)) as store:
        for name, (truth, draw, config, size, counts) in comparison_rows(real).items():
            if name in (options.rows or [name]):
                rng = random.Random(options.seed)
                runs = [compare(draw, config, size, store, rng) for _ in range(options.runs)]
                share = fmean(counts(report) for report, _ in runs)
                print(f"| {truth} | {size} | {share:.1%} | {fmean(used for _, used in runs):.1f} |", flush=True)
    if "audit" in (options.rows or ["audit"]):
        print_audits(options.runs, options.seed)


if __name__ == "__main__":
    main()
