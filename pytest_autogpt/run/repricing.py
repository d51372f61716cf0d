"""Pricing stored runs again, so that the variants of a report are all estimated at the same prices."""

from collections.abc import Iterable, Mapping
from dataclasses import replace

from pytest_autogpt.agents.pricing import estimated, prices_key
from pytest_autogpt.core.config import Price
from pytest_autogpt.core.records import AgentRun, Revision, Trial
from pytest_autogpt.store.store import Store


def reprice(store: Store, trials: Iterable[Trial], revision: Revision, prices: Mapping[str, Price]) -> None:
    """Renew each estimate that other prices gave, and make one for a run whose model the config now prices."""
    model = str(revision.setup["model"])
    key = prices_key(prices)

    def is_outdated(run: AgentRun) -> bool:
        if run.estimate:
            return run.estimate.key != key
        # A run with no estimate may have been on a server of the user's own, where list prices do not hold.
        return run.cost_usd is None and bool(run.input_tokens) and bool({run.model, model} & prices.keys())

    def priced(trial: Trial) -> Trial:
        assert trial.run
        work = store.files(trial).read_work()
        usage = work.usage if work else ()
        earlier_usd = trial.run.estimate.earlier_usd if trial.run.estimate else 0
        return replace(trial, run=estimated(trial.run, usage, prices, model, earlier_usd))

    for trial in trials:
        if trial.run and is_outdated(trial.run):
            store.update_trial(trial.id, priced)
