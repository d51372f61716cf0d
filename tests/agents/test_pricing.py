from dataclasses import replace

import pytest

from pytest_autogpt import CommandAgent, Output
from pytest_autogpt.agents.pricing import cost_notes, estimated, listed_price, provider_at
from pytest_autogpt.core.config import Price
from pytest_autogpt.core.records import AgentRun
from pytest_autogpt.core.work import Usage
from pytest_autogpt.run.budget import Budget

MILLION = 1_000_000


def cost(*usage, prices=None, asked_for=""):
    return estimated(AgentRun(model=usage[0].model), usage, prices or {}, asked_for)


def test_cached_tokens_are_cheaper_and_those_written_to_a_cache_dearer():
    plain, read, written = (
        cost(Usage(model="claude-sonnet-4-5", input_tokens=1000, output_tokens=0, **kind)).cost_usd
        for kind in ({}, {"cached_tokens": 1000}, {"cache_write_tokens": 1000})
    )
    assert (plain, read, written) == pytest.approx((0.003, 0.0003, 0.00375))


def test_many_short_requests_do_not_get_the_price_of_a_long_one():
    many, one = (
        cost(Usage(model="claude-sonnet-4-5", input_tokens=MILLION, output_tokens=0, requests=n)) for n in (50, 1)
    )
    assert (many.cost_usd, one.cost_usd) == pytest.approx((3, 6))
    assert list(cost_notes(many)) == ["Costs are estimates, made from the reported tokens at list prices."]


def test_config_outranks_the_library_for_its_own_model_only():
    usage = [Usage(model=name, input_tokens=MILLION, output_tokens=0) for name in ("corp/gpt-4.1", "gpt-4.1-mini")]
    assert cost(*usage).cost_usd == pytest.approx(2.4)
    assert cost(*usage, prices={"gpt-4.1": Price(input=1, output=0)}).cost_usd == pytest.approx(1.4)
    assert cost(*usage, prices={"big": Price(input=7, output=0)}, asked_for="big").cost_usd == pytest.approx(7.4)
    assert listed_price("gpt-4.1") == Price(input=2, cached_input=0.5, cache_write=2, output=8)


def test_open_model_has_its_providers_price_or_none():
    usage = Usage(model="openai/gpt-oss-120b", input_tokens=MILLION, output_tokens=0)
    at_groq = estimated(AgentRun(provider=provider_at("https://api.groq.com/openai/v1")), [usage], {}, "").cost_usd
    assert at_groq > 3 * cost(usage).cost_usd
    assert cost(replace(usage, model="groq/openai/gpt-oss-120b")).cost_usd == at_groq
    assert listed_price(usage.model, "groq").input == pytest.approx(at_groq)
    assert cost(replace(usage, model="groq/gpt-4.1")).cost_usd is None
    assert cost(replace(usage, model="github-copilot/gpt-4.1")).cost_usd == pytest.approx(2)


def test_cache_writes_have_a_price_of_their_own():
    run = AgentRun(
        model="m", input_tokens=3 * MILLION, cached_tokens=MILLION, cache_write_tokens=MILLION, output_tokens=0
    )
    prices = {"m": Price(input=1, cached_input=0.1, cache_write=1.25, output=0)}
    assert estimated(run, (), prices, "").cost_usd == pytest.approx(2.35)
    assert listed_price("claude-sonnet-4-5").cache_write == 3.75


def test_unknown_model_has_no_cost_and_still_uses_up_a_cap():
    run, budget = cost(Usage(model="house-model", input_tokens=MILLION, output_tokens=0)), Budget(20)
    assert (run.cost_usd, "The price of house-model is unknown" in next(cost_notes(run))) == (None, True)
    for _ in range(2):
        assert budget.admit()
        budget.report(run)
        budget.settle()
    assert (budget.admit(), budget.spent, budget.charged, budget.unknown, budget.stopped) == (False, 0, 30, 2, "")


@pytest.mark.parametrize(("printed", "dollars"), [('"0.25"', 0.25), ("0.25", 0.25), ('"free"', None), ("-1", None)])
def test_commands_cost_may_be_printed_as_a_string(tmp_path, printed, dollars):
    ending = {"exit_code": 0, "timed_out": False, "changed": True, "snapshot": tmp_path, "scratch": tmp_path}
    output = Output(stdout=f'{{"total_cost_usd": {printed}}}', stderr="", **ending)
    assert CommandAgent("any {prompt}").read(output).cost_usd == dollars
