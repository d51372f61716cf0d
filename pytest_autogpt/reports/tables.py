"""A report's figures as rows of text, for the terminal and for Markdown."""

from collections.abc import Sequence
from dataclasses import replace

from pytest_autogpt.analysis.comparison import Comparison
from pytest_autogpt.analysis.measures import CHECK, Measure
from pytest_autogpt.analysis.outcomes import Outcomes, Score
from pytest_autogpt.core.text import dollars, percent, seconds
from pytest_autogpt.reports import measures as words
from pytest_autogpt.reports.report import Report

Rows = list[list[str]]

MOST_MOVED = 5
"""How many measures the first screen has, besides those that the answer rests on."""


def total_cost(score: Score) -> str:
    if score.cost_usd is None and score.known_cost_usd:
        return f">={dollars(score.known_cost_usd)}"
    return dollars(score.cost_usd)


def plain(scores: Sequence[Score]) -> Rows:
    """Return the main table: each variant's pass rate, time and cost."""
    rows = [["variant", "valid", "passed", "pass rate", "agent's avg time", "cost"]]
    for score in scores:
        passed = f"{round(score.passed, 1):g}"
        figures = [percent(score.pass_rate), seconds(score.avg_time_s), total_cost(score)]
        rows.append([score.name, str(score.valid), passed, *figures])
    return rows


def details(scores: Sequence[Score]) -> Rows:
    repeated = any(score.k > 1 for score in scores)
    head = ["variant", "95% interval", "errors", "cost per solved", "tokens per trial"]
    if repeated:
        head.append("pass@k")
    rows = [head]
    for score in scores:
        interval = "-"
        if score.interval:
            interval = " to ".join(map(percent, score.interval))
        per_solved = dollars(score.cost_per_solved_usd) if score.passed else "-"
        row = [score.name, interval, str(score.errors), per_solved, words.value("tokens", score.avg_tokens)]
        if score.k > 1:
            row.append(f"{percent(score.pass_at_k)} (k={score.k})")
        elif repeated:
            row.append("-")
        rows.append(row)
    return rows


def totals(variants: Sequence[tuple[Score, Outcomes]]) -> Rows:
    rows = [["variant", "trials", "solved", "time for a trial", "tokens for a trial", "cost for each solved", "spent"]]
    for score, outcomes in variants:
        trials = [trial for task in {*outcomes.scored, *outcomes.errored} for trial in outcomes.of(task)]
        solved = sum(trial.passed for trial in trials)
        spent = sum(trial.run.cost_usd or 0 for trial in outcomes.trials if trial.run)
        in_all = total_cost(replace(score, cost_usd=score.cost_usd and spent, known_cost_usd=spent))
        per_solved = dollars(score.cost_per_solved_usd) if solved else "-"
        averages = [seconds(score.avg_time_s), words.value("tokens", score.avg_tokens)]
        rows.append([score.name, str(len(trials)), str(solved), *averages, per_solved, in_all])
    return rows


def moved(report: Report) -> dict[str, Measure]:
    """Return the measures that the answer rests on, and those that moved, against the runner-up."""
    if not report.recommendation.leads:
        return {}
    lead = report.recommendation.leads[0]
    names = [report.objective, lead.decided_by, "cost"]
    others = [name for name, measure in lead.measures.items() if name not in names and words.has_moved(measure)]
    others.sort(key=lambda name: (lead.measures[name].verdict == "inconclusive", name != "tests"))
    chosen = [name for name in (*names, *others[:MOST_MOVED]) if name and not lead.measures[name].missing]
    return {name: lead.measures[name] for name in chosen}


def answer(report: Report) -> Rows:
    """Return the table of the first screen: the recommended variant against the runner-up."""
    name = report.recommendation.variant or ""
    rows = [["measure", name, report.recommendation.leads[0].rival, "task by task", "at 95%"]]
    for key, measure in moved(report).items():
        values = words.both_values(key, measure)
        rows.append([_title(key, report), *values, words.tally(measure), words.verdict(measure)])
    return rows


def measures(comparison: Comparison, report: Report) -> Rows:
    """Return one comparison's measures, with the objective first. Those that are missing have no row."""
    names = [comparison.baseline, comparison.variant]
    rows = [["measure", *names, "change", "95% interval", "wins", "losses", "tasks", "verdict"]]
    for name, measure in sorted(comparison.measures.items(), key=lambda item: item[0] != report.objective):
        if not measure.missing:
            new, old = words.both_values(name, measure)
            spread = [words.change(measure), words.interval(measure)]
            tally = map(str, (measure.wins, measure.losses, measure.tasks))
            rows.append([_title(name, report), old, new, *spread, *tally, measure.verdict])
    return rows


def _title(name: str, report: Report) -> str:
    label = words.label(name, report.checks)
    if name == report.objective:
        return f"{label} (objective)"
    return label


def measure_notes(comparison: Comparison) -> list[str]:
    """Return why each measure that has no row is missing, and what stands in the way of a verdict on others."""
    notes = []
    for name, measure in comparison.measures.items():
        if not measure.note:
            continue
        note = measure.note[0].lower() + measure.note[1:]
        if measure.missing:
            notes.append(f"{name} is missing: {note}")
        else:
            notes.append(f"{name}: {note}")
    return notes


def checks(report: Report) -> Rows:
    """Return how many tasks each variant passes each check on, of those where it counts."""
    rows = [["check", *(variant.name for variant in report.variants), "not counted", "broken"]]
    for name, use in report.checks.items():
        label = words.label(CHECK + name, report.checks).removeprefix(CHECK)
        tallies = [variant.checks[name] for variant in report.variants]
        cells = [f"{round(tally.passed, 1):g} of {tally.tasks}" for tally in tallies]
        rows.append([label, *cells, str(use.excused), str(use.broken)])
    return rows


def sources(report: Report) -> Rows:
    """Return each source's pass rates, and each variant's change in the objective there."""
    others = [comparison.variant for comparison in report.comparisons]
    names = list(report.sources[0].pass_rates)
    head = ["source", "tasks"]
    head += [f"{name} solves" for name in names]
    head += [f"{name}: {report.objective}" for name in others]
    rows = [head]
    for source in report.sources:
        rates = [percent(source.pass_rates[name]) for name in names]
        changes = [_change_with_verdict(source.comparisons.get(name)) for name in others]
        rows.append([source.name, str(source.tasks), *rates, *changes])
    return rows


def _change_with_verdict(measure: Measure | None) -> str:
    if not measure:
        return "-"
    return f"{words.change(measure)} ({words.interval(measure)}), {measure.verdict}"
