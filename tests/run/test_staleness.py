"""A comparison buys again the stored trials that would be no pair with its new ones."""

import json
from dataclasses import replace

import pytest

from pytest_autogpt.store.store import Store

from support import shop

pytestmark = pytest.mark.usefixtures("_unsupervised")

REPORTS = shop.SWITCH_ON + "print(noted('reports')[-1])"


def report_as(repo, **values):
    (repo.notes / "reports").write_text(json.dumps({"total_cost_usd": 0.1, **values}))


def with_stored_base(repo, *, bench=None, **values):
    repo.with_flags(4, **bench or {}).commit("Add rules", {"AGENTS.md": "Old."})
    agent = repo.agent(REPORTS)
    report_as(repo, **values)
    repo.cli("bench", "run", "--agent", agent, "--agent-files", "current")
    repo.write({"AGENTS.md": "New."})
    return ["compare", "--agent", agent, "--against", "HEAD"]


def age_trials(repo, days):
    with Store(repo.path) as store:
        for trial in store.trials([revision.id for revision in store.revisions()]):
            store.update_trial(trial.id, lambda stored: replace(stored, started=stored.started - days * 86_400))


@pytest.mark.parametrize(("field", "noun"), [("model", "the model"), ("version", "the agent's version")])
def test_a_base_that_another_agent_ran_is_bought_again_once(repo, field, noun):
    compare = with_stored_base(repo, **{field: 1})
    report_as(repo, **{field: 2})
    assert f"because {noun} has changed from 1 to 2" in repo.cli(*compare)
    report = repo.json(*compare)
    assert repo.agent_runs == 12
    assert (report["comparisons"][0]["tasks"], report["left_out"]) == (4, [])
    assert [row["k"] for row in report["variants"]] == [1, 1]
    assert repo.json("bench", "report", "agent+current")["variants"][0]["valid"] == 4
    repo.cli(*compare)
    assert repo.agent_runs == 12


@pytest.mark.parametrize(
    ("values", "days", "why"),
    [({"model": "m"}, 13, ""), ({"model": "m"}, 15, "older than baseline_days"), ({}, 2, "over a day old")],
)
def test_an_old_base_is_bought_again_and_that_is_said_first(repo, values, days, why):
    compare = with_stored_base(repo, **values)
    age_trials(repo, days)
    before_spending = repo.cli(*compare).partition("config.toml")[0]
    assert f"up to {8 if why else 4} trials to run" in before_spending
    assert why in before_spending
    runs = repo.agent_runs
    assert runs == (12 if why else 8)

    # Trials that are old together are still a pair.
    age_trials(repo, 0.5 if not why else 100)
    assert repo.json(*compare)["comparisons"][0]["tasks"] == 4
    assert repo.agent_runs == runs


def test_times_are_bought_in_one_run(repo):
    compare = with_stored_base(repo, bench={"objective": "time"})
    assert repo.json(*compare)["comparisons"][0]["measures"]["time"]["tasks"] == 4
    repo.cli(*compare)
    assert repo.agent_runs == 12


def test_a_stale_trial_stays_counted_until_another_takes_its_place(repo):
    compare = with_stored_base(repo)
    repo.cli(*compare)
    age_trials(repo, 2)
    repo.write({"AGENTS.md": "Newer."})
    repo.cli(*compare, "--budget", "0.2")
    assert repo.json("bench", "report", "base")["variants"][0]["valid"] == 4


def test_arms_whose_models_differ_within_one_run_are_not_bought_for_ever(repo):
    repo.with_flags(2).commit("Add rules", {"AGENTS.md": "Use another model."})
    agent = repo.agent("import json; print(json.dumps({'model': str(Path('AGENTS.md').exists())}))")
    for _ in range(2):
        assert repo.json("compare", "--agent", agent)["comparisons"][0]["left_out"] == {"own_model": 2}
    assert repo.agent_runs == 4


def test_a_new_version_makes_the_other_models_trials_stale(repo):
    agent = repo.with_flags(3).agent(REPORTS) + " {model}"
    report_as(repo, version=1)
    repo.cli("bench", "run", "--agent", agent, "--model", "small", "--agent-files", "current")
    report_as(repo, version=2)
    compare = ["compare", "--agent", agent, "--model", "small", "--model", "large"]
    repo.cli(*compare)
    assert repo.json(*compare)["comparisons"][0]["tasks"] == 3
    assert repo.agent_runs == 9
