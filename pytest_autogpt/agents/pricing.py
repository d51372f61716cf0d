"""Estimating the cost of a run from its tokens, at the config's prices or those of the genai-prices library."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from datetime import UTC, datetime
from functools import cache

import msgspec

from pytest_autogpt.core.config import Price
from pytest_autogpt.core.keys import digest
from pytest_autogpt.core.records import AgentRun
from pytest_autogpt.core.work import Estimate, Usage

ASSUMED = Price(input=15, cached_input=1.5, output=75)
"""What a model of unknown price counts as against a cap. It is costlier than nearly any, so that the cap holds."""

_AT_THE_MAKERS_PRICES = ("github-copilot",)
_METHOD = 2
"""Raise this when the way of pricing changes. Stored trials are then priced again."""
_PRICED_ON = datetime.now(UTC).replace(day=1, hour=12, minute=0, second=0, microsecond=0)
"""Some prices change with the date or the hour. A variant must not look cheaper for when it ran."""


def prices_key(prices: Mapping[str, Price]) -> str:
    return digest([msgspec.to_builtins(prices), _library_version(), str(_PRICED_ON), _METHOD])


def estimated(
    run: AgentRun, usage: Sequence[Usage], prices: Mapping[str, Price], asked_for: str, earlier_usd: float = 0
) -> AgentRun:
    """Return `run` with the cost of `usage`, or with none of that of its totals. `asked_for` is the config's model."""
    if not usage:
        if run.input_tokens is None or run.output_tokens is None:
            return run
        totals = Usage(
            model=run.model or asked_for,
            input_tokens=run.input_tokens,
            cached_tokens=run.cached_tokens or 0,
            cache_write_tokens=run.cache_write_tokens,
            output_tokens=run.output_tokens,
            requests=run.model_calls or 1,
        )
        usage = [totals]
    total = earlier_usd
    unknown = set()
    is_from_config = False
    for request in usage:
        names = [request.model, request.model.partition("/")[2]]
        if request.model in (run.model, ""):
            names.append(asked_for)
        configured = [prices[name] for name in names if name in prices]
        if configured:
            is_from_config = True
            total += configured[0].of(request)
        elif (listed := _listed_cost(request, run.provider)) is not None:
            total += listed
        elif request.input_tokens or request.output_tokens:
            unknown.add(request.model or "the default model")
            total += ASSUMED.of(request)
    estimate = Estimate(
        key=prices_key(prices),
        is_from_config=is_from_config,
        unknown_models=tuple(sorted(unknown)),
        assumed_usd=0,
        earlier_usd=earlier_usd,
    )
    if unknown:
        return replace(run, cost_usd=None, estimate=replace(estimate, assumed_usd=total))
    return replace(run, cost_usd=total, estimate=estimate)


def listed_price(model: str, provider: str = "") -> Price | None:
    """Return a model's list price for short requests, if the library knows it."""
    one_sent = Usage(model=model, input_tokens=1, output_tokens=0)
    kinds = {
        "input": one_sent,
        "cached_input": replace(one_sent, cached_tokens=1),
        "cache_write": replace(one_sent, cache_write_tokens=1),
        "output": replace(one_sent, input_tokens=0, output_tokens=1),
    }
    costs = {name: _listed_cost(usage, provider) for name, usage in kinds.items()}
    known = {name: round(cost * 1e6, 9) for name, cost in costs.items() if cost is not None}
    return Price(**known) if known else None


def provider_at(url: str) -> str:
    """Return the library's id for the provider at an address, or "" if it has none, as for a gateway."""
    if not url.startswith("https://"):
        return ""
    from genai_prices.data_snapshot import get_snapshot

    for provider in get_snapshot().providers:
        if re.match(provider.api_pattern, url):
            return provider.id
    return ""


def cost_notes(run: AgentRun) -> Iterator[str]:
    """Yield what a reader should know of a run's dollars."""
    yield from (note for note in run.notes if "list-price" in note)
    if run.estimate and run.estimate.unknown_models:
        for model in run.estimate.unknown_models:
            yield (
                f"The price of {model} is unknown, so no cost is shown. Against a cap it counts as "
                f"${ASSUMED.input:g} a million tokens in and ${ASSUMED.output:g} out. "
                f'Add [prices."{model}"] to the config, and run `autogpt bench regrade`.'
            )
    elif run.estimate and run.cost_usd:
        source = "the config's prices" if run.estimate.is_from_config else "list prices"
        yield f"Costs are estimates, made from the reported tokens at {source}."


def _listed_cost(usage: Usage, provider: str) -> float | None:
    # Importing the library takes a moment, and most runs do not need it.
    import genai_prices

    # A long request may have a higher price, so several that are reported together are priced as equal ones.
    requests = max(1, min(usage.requests, usage.input_tokens))
    cached = usage.cached_tokens // requests
    written = usage.cache_write_tokens // requests
    one = genai_prices.Usage(
        input_tokens=max(usage.input_tokens // requests, cached + written),
        cache_read_tokens=cached,
        cache_write_tokens=written,
        output_tokens=round(usage.output_tokens / requests),
    )
    for provider_id, name in _listings_of(usage.model, provider):
        try:
            price = genai_prices.calc_price(one, name, provider_id=provider_id, genai_request_timestamp=_PRICED_ON)
        except LookupError:
            continue
        return requests * float(price.total_price)
    return None


def _listings_of(model: str, provider: str) -> list[tuple[str | None, str]]:
    """Return the providers and names to look a model up under. With no provider, the library takes its maker.

    An open model costs several times more at one provider than at another, so no other's price stands in.
    """
    from genai_prices.data_snapshot import find_provider_by_id, get_snapshot

    prefix, _, rest = model.partition("/")
    if not provider and rest and (named := find_provider_by_id(get_snapshot().providers, prefix)):
        provider = named.id
        model = rest
    names = list(filter(None, [model, model.rpartition("/")[2]]))
    if provider in ("", *_AT_THE_MAKERS_PRICES):
        return [(None, name) for name in reversed(names)]
    return [(provider, name) for name in names]


@cache
def _library_version() -> str:
    # It is slow to import, and every command imports the presets.
    from importlib.metadata import version

    return version("genai-prices")
