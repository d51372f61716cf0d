"""Every file in conftest_examples/ works when copied to .autogpt/conftest.py."""

import json
import os
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import pytest

from support import shop
from support.repo import PLAIN_TESTS

EXAMPLES = Path(__file__).parents[2] / "conftest_examples"


@pytest.fixture
def example(repo, request):
    """Return a repository whose conftest is the example that the test is named after."""
    name = request.node.originalname.removeprefix("test_")
    repo.write({".autogpt/conftest.py": (EXAMPLES / f"{name}.py").read_text()})
    return repo


def test_each_example_has_a_test():
    assert {f"test_{path.stem}" for path in EXAMPLES.glob("*.py")} <= set(globals())


def test_filter_tasks(example, workers):
    example.with_task(**PLAIN_TESTS).switch_on(1)
    [item] = example.bench("noop", "--autogpt-limit=1", *workers).items
    assert item["task"] == example.task


def test_add_check(example):
    agent = example.with_task(**PLAIN_TESTS).agent(shop.MEND + "append('shop/cart.py', 'def tax(): pass')")
    assert example.bench(agent).items[0]["findings"] == "docstrings: shop/cart.py: tax has no docstring"


def test_rewrite_prompt(example):
    example.with_task().bench(example.agent("note('prompt', prompt)"))
    assert example.noted("prompt")[0] == "Ticket: Fix the total of several items"


def test_prepare_snapshot(example):
    example.with_task({"shop/__init__.py": "import os; os.environ['DATABASE_URL'], os.stat('.env')"}, **PLAIN_TESTS)
    [item] = example.bench(example.agent("assert Path('.env').exists()\n" + shop.MEND)).items
    assert item["reason"] == "solved"
    assert ".env" not in Path(item["patch"]).read_text()


def test_add_agent(example, monkeypatch):
    scripted = example.with_task(**PLAIN_TESTS).agent(shop.MEND + "print('Cost: $0.01 message, $0.04 session.')")
    (example.notes / "aider").write_text(f"#!/bin/sh\n{scripted.replace('{prompt_file}', '$3')}\n")
    (example.notes / "aider").chmod(0o755)
    monkeypatch.setenv("PATH", f"{example.notes}:{os.environ['PATH']}")
    [item] = example.bench("aider", "-n", "1").items
    assert item["variant"] == "aider"
    assert item["reason"] == "solved"
    assert item["cost_usd"] == 0.04


def test_send_results(example, monkeypatch):
    received = []

    class Webhook(BaseHTTPRequestHandler):
        def do_POST(self):
            body = self.rfile.read(int(self.headers["Content-Length"]))
            received.append(json.loads(body))
            self.send_response(204)
            self.end_headers()

    with HTTPServer(("127.0.0.1", 0), Webhook) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        monkeypatch.setenv("RESULTS_URL", f"http://127.0.0.1:{server.server_port}")
        example.with_flags(1).bench("oracle", "-n", "2")
        example.bench("oracle")
        server.shutdown()
    assert received == [{"task": example.tasks[0], "variant": "oracle", "reason": "solved", "cost_usd": 0}]
    run = example.bench("noop")
    assert run.reasons == ["no_change"]
    assert "pytest_autogpt_trial_finished raised" in run.output


def test_override_fixture(example):
    example.with_task({"README.md": "hints"}, **PLAIN_TESTS)
    [item] = example.bench(example.agent("assert not Path('README.md').exists()\n" + shop.MEND)).items
    assert item["reason"] == "solved"
    assert "README" not in Path(item["patch"]).read_text()


def test_other_fixtures_can_be_overridden(repo):
    conftest = f"""
import dataclasses, pytest
from pytest_autogpt import CommandAgent

@pytest.fixture
def autogpt_task(autogpt_task):
    return dataclasses.replace(autogpt_task, prompt="Told otherwise")

@pytest.fixture
def autogpt_agent():
    return CommandAgent({repo.agent("assert 'Told otherwise' in prompt; " + shop.MEND)!r})

@pytest.fixture
def autogpt_attempt(autogpt_attempt):
    return dataclasses.replace(autogpt_attempt, run=dataclasses.replace(autogpt_attempt.run, cost_usd=7))
"""
    repo.with_task().write({".autogpt/conftest.py": conftest})
    for is_replayed in (False, True):
        [item] = repo.bench("noop").items
        assert item["reason"] == "solved"
        assert item["cost_usd"] == 7
        assert item["replayed"] == is_replayed
