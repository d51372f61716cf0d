"""Estimating the cost of a run from its tokens, at the config's prices or those of the genai-prices library."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from datetime import UTC, datetime
from functools import cache
from importlib.metadata import version

import msgspec

from pytest_autogpt.core.config import Price
from pytest_autogpt.core.keys import digest
from pytest_autogpt.core.records import AgentRun
from pytest_autogpt.core.work import Estimate, Usage

ASSUMED = Price(input=15, cached_input=1.5, output=75)
"""What a model of unknown price counts as against a cap. It is costlier than nearly any, so that the cap holds."""

_PRICED_ON = datetime.now(UTC).replace(day=1, hour=12, minute=0, second=0, microsecond=0)
"""Some prices change with the date or the hour. A variant must not look cheaper for when it ran."""


def prices_key(prices: Mapping[str, Price]) -> str:
    return digest([msgspec.to_builtins(prices), _library_version(), str(_PRICED_ON)])


def estimated(
    run: AgentRun, usage: Sequence[Usage], prices: Mapping[str, Price], asked_for: str, earlier_usd: float = 0
) -> AgentRun:
    """Return `run` with the cost of `usage`, or with none of that of its totals. `asked_for` is the config's model."""
    if not usage:
        if run.input_tokens is None or run.output_tokens is None:
            return run
        totals = {"input_tokens": run.input_tokens, "output_tokens": run.output_tokens}
        model, calls = run.model or asked_for, run.model_calls or 1
        usage = [Usage(model=model, cached_tokens=run.cached_tokens or 0, requests=calls, **totals)]
    total, unknown, is_from_config = earlier_usd, set(), False
    for each in usage:
        names = [each.model, each.model.partition("/")[2], *[asked_for] * (each.model in (run.model, ""))]
        own = next((prices[name] for name in names if name in prices), None)
        listed = None if own else _listed_cost(each)
        if not own and listed is None and (each.input_tokens or each.output_tokens):
            unknown.add(each.model or "the default model")
        is_from_config |= own is not None
        tokens = each.input_tokens, each.cached_tokens, each.output_tokens
        total += (own or ASSUMED).of(*tokens) if listed is None else listed
    estimate = Estimate(
        key=prices_key(prices),
        is_from_config=is_from_config,
        unknown_models=tuple(sorted(unknown)),
        assumed_usd=total if unknown else 0,
        earlier_usd=earlier_usd,
    )
    return replace(run, cost_usd=None if unknown else total, estimate=estimate)


def listed_price(model: str) -> Price | None:
    """Return a model's list price for short requests, if the library knows it."""
    none = Usage(model=model, input_tokens=0, output_tokens=0)
    kinds = {"input": {"input_tokens": 1}, "cached_input": {"input_tokens": 1, "cached_tokens": 1}}
    costs = {
        name: _listed_cost(replace(none, **tokens))  # type: ignore[arg-type]
        for name, tokens in (kinds | {"output": {"output_tokens": 1}}).items()
    }
    known = {name: round(cost * 1e6, 9) for name, cost in costs.items() if cost is not None}
    return Price(**known) if known else None


def cost_notes(run: AgentRun) -> Iterator[str]:
    """Yield what a reader should know of a run's dollars."""
    yield from (note for note in run.notes if "list-price" in note)
    if run.estimate and run.estimate.unknown_models:
        yield from (
            f"The price of {model} is unknown, so no cost is shown. Against a cap it counts as ${ASSUMED.input:g} a "
            f'million tokens in and ${ASSUMED.output:g} out. Add [prices."{model}"] to the config, and run '
            "`autogpt bench regrade`."
            for model in run.estimate.unknown_models
        )
    elif run.estimate and run.cost_usd:
        source = "the config's prices" if run.estimate.is_from_config else "list prices"
        yield f"Costs are estimates, made from the reported tokens at {source}."


def _listed_cost(usage: Usage) -> float | None:
    # Importing the library takes a moment, and most runs do not need it.
    import genai_prices

    # A long request may have a higher price, so several that are reported together are priced as equal ones.
    requests = max(1, min(usage.requests, usage.input_tokens))
    cached, written = usage.cached_tokens // requests, usage.cache_write_tokens // requests
    one = genai_prices.Usage(
        input_tokens=max(usage.input_tokens // requests, cached + written),
        cache_read_tokens=cached,
        cache_write_tokens=written,
        output_tokens=round(usage.output_tokens / requests),
    )
    for name in filter(None, [usage.model.rpartition("/")[2], usage.model]):
        try:
            return requests * float(genai_prices.calc_price(one, name, genai_request_timestamp=_PRICED_ON).total_price)
        except LookupError:
            continue
    return None


@cache
def _library_version() -> str:
    return version("genai-prices")
