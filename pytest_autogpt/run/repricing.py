"""Pricing stored runs again, so that the variants of a report are all estimated at the same prices."""

from collections.abc import Iterable, Mapping
from dataclasses import replace

from pytest_autogpt.agents.pricing import estimated, prices_key
from pytest_autogpt.core.config import Price
from pytest_autogpt.core.records import Revision, Trial
from pytest_autogpt.store import Store


def reprice(store: Store, trials: Iterable[Trial], revision: Revision, prices: Mapping[str, Price]) -> None:
    """Renew each estimate that other prices gave, and make one for a run whose model the config now prices."""
    model, key = str(revision.setup.get("model", "")), prices_key(prices)

    def priced(trial: Trial) -> Trial:
        assert trial.run
        work, earlier = store.files(trial).read_work(), trial.run.estimate.earlier_usd if trial.run.estimate else 0
        return replace(trial, run=estimated(trial.run, work.usage if work else (), prices, model, earlier))

    for trial in trials:
        if not (run := trial.run):
            continue
        # A run with no estimate may have been on a server of the user's own, where list prices do not hold.
        was_left_out = run.cost_usd is None and run.input_tokens and {run.model, model} & prices.keys()
        if run.estimate.key != key if run.estimate else was_left_out:
            store.update_trial(trial.id, priced)
