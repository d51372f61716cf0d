import math
import random
from statistics import fmean

import pytest
from scipy import integrate
from scipy import stats as scipy

from pytest_autogpt.analysis import evidence, power
from pytest_autogpt.analysis.martingales import MeanTest


def ever_proven(of_gains, gains):
    return any(of_gains(gains[:size]) >= evidence.PROOF for size in range(1, len(gains) + 1))


@pytest.mark.parametrize("null", [0, -0.1, 0.2])
def test_a_rates_evidence_is_the_gates_martingale_in_any_order(null):
    gains = random.Random(0).choices([1, 0.5, 0, -1], [4, 1, 4, 1], k=30)
    by_stake = []
    for stake in evidence.STAKES:
        test = MeanTest(0.05, null)
        for gain in gains:
            test.add(gain, [stake] * 5)
        by_stake.append(test.e_value)
    assert evidence.of_rate(gains, null) == pytest.approx(fmean(by_stake))
    assert evidence.of_rate(gains[::-1], null) == evidence.of_rate(gains, null)


def test_a_ratios_evidence_is_the_likelihood_ratio_of_its_t_statistic(monkeypatch):
    monkeypatch.setattr(evidence, "PADDING", 0)
    rng = random.Random(1)
    logs = [rng.gauss(0.2, 0.3) for _ in range(15)]
    t = scipy.ttest_1samp(logs, 0).statistic
    prior = scipy.norm(scale=1 / math.sqrt(evidence.PRECISION))
    mixture, _ = integrate.quad(lambda gain: scipy.nct.pdf(t, 14, gain * math.sqrt(15)) * prior.pdf(gain), -1, 4)
    assert evidence.of_ratio(logs) == pytest.approx(2 * mixture / scipy.t.pdf(t, 14), rel=1e-3)


@pytest.mark.parametrize("disagreement", [0.1, 0.3, 1])
def test_exact_chance_of_a_false_verdict_on_a_rate_with_a_look_after_every_task(disagreement):
    chances = {(0, 0): 1.0}
    false = 0
    for _ in range(50):
        after = {}
        for (wins, losses), chance in chances.items():
            steps = [(wins + 1, losses), (wins, losses + 1), (wins, losses)]
            for step, share in zip(steps, [disagreement / 2, disagreement / 2, 1 - disagreement], strict=True):
                after[step] = after.get(step, 0) + chance * share
        proven = {step for step in after if evidence.of_rate([1] * step[0] + [-1] * step[1]) >= evidence.PROOF}
        false += sum(after[step] for step in proven)
        chances = {step: chance for step, chance in after.items() if step not in proven and chance}
    assert 0 < false <= 0.025


@pytest.mark.parametrize(
    "noise",
    [
        lambda rng: rng.gauss(0, 0.35),
        lambda rng: rng.choice([-1, 1]),
        lambda rng: rng.expovariate(1) - rng.expovariate(1),
    ],
    ids=["normal", "two values", "heavy tails"],
)
def test_equal_costs_are_seldom_told_apart_however_often_one_looks(noise):
    rng = random.Random(0)
    runs = [[noise(rng) for _ in range(40)] for _ in range(400)]
    assert fmean(ever_proven(evidence.of_ratio, logs) for logs in runs) <= 0.035


def test_an_interval_leaves_out_zero_exactly_when_there_is_proof():
    rng = random.Random(0)
    for size in list(range(1, 40)) * 4:
        gains = rng.choices([1, 0, -1], [rng.random() * 5, 1, 1], k=size)
        logs = [rng.gauss(rng.random(), 0.3) for _ in range(size)]
        assert (evidence.rate_interval(gains)[0] > 0) == (evidence.of_rate(gains) >= evidence.PROOF)
        assert (evidence.ratio_interval(logs)[0] > 0) == (evidence.of_ratio(logs) >= evidence.PROOF)
        assert evidence.rate_interval(gains)[0] <= fmean(gains) <= evidence.rate_interval(gains)[1]


def test_evidence_stays_finite_on_many_tasks():
    assert math.isfinite(evidence.of_rate([1] * 5000))
    assert math.isfinite(evidence.of_ratio([4.6] * 5000))
    assert evidence.ratio_interval([1.0] * 5000)[0] > 0.99


@pytest.mark.parametrize(("measure", "effect"), [("tests", 0.4), ("tests", 0.2), ("cost", 0.4), ("cost", 0.2)])
def test_the_tasks_that_are_quoted_give_a_proof_about_four_times_in_five(measure, effect):
    rng = random.Random(0)
    noise = power.usual_noise(measure, 1)
    tasks = power.tasks_needed(measure, effect, noise, evidence.PROOF)
    if measure == "cost":
        runs = [[rng.gauss(-math.log(1 - effect), math.sqrt(noise)) for _ in range(tasks)] for _ in range(300)]
        proven = fmean(ever_proven(evidence.of_ratio, logs) for logs in runs)
    else:
        untied = noise + effect**2
        weights = [(untied + effect) / 2, (untied - effect) / 2, 1 - untied]
        proven = fmean(ever_proven(evidence.of_rate, rng.choices([1, -1, 0], weights, k=tasks)) for _ in range(300))
    assert 0.72 < proven < 0.92
    assert power.smallest_effect(measure, tasks, 1, evidence.PROOF) == pytest.approx(effect, abs=0.03)
