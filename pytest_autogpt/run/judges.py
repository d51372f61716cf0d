"""The agents that answer `ask` checks."""

import re
from dataclasses import replace
from pathlib import Path

from pytest_autogpt.agents.files.promoted import without_promotions
from pytest_autogpt.agents.registry import DRY_RUNS
from pytest_autogpt.checks.judge import Judge, JudgeSetUp
from pytest_autogpt.core.checks import Check
from pytest_autogpt.core.config import Config
from pytest_autogpt.core.errors import AutogptError
from pytest_autogpt.core.git import Git
from pytest_autogpt.core.keys import digest
from pytest_autogpt.core.records import AgentRun
from pytest_autogpt.run.answers import StoredAnswers, ask_once
from pytest_autogpt.run.hooks import Hooks
from pytest_autogpt.runtime.protocol import Runtime
from pytest_autogpt.store import fingerprint


def set_up_judges(config: Config, hooks: Hooks, git: Git) -> dict[str, JudgeSetUp]:
    """Check that each judge can start, and read from the checkout the files that its question names."""
    judges = {}
    for name, check in config.checks.items():
        if check.ask:
            try:
                judges[name] = set_up_judge(check, config, hooks, git)
            except AutogptError as error:
                raise AutogptError(f"The judge of the check {name} cannot start. {error}") from None
    return judges


def make_judge(
    check: Check, set_up: JudgeSetUp, config: Config, hooks: Hooks, runtime: Runtime, answers: StoredAnswers
) -> Judge:
    judge_config = _judge_config(check, config)

    def ask(prompt: str) -> AgentRun:
        agent = hooks.find_agent(check.judge, judge_config)
        key = digest([prompt, set_up.agent, check.judge_model])
        _, run = ask_once(agent, prompt, key, config=judge_config, runtime=runtime, answers=answers)
        return run

    return Judge(check=check, set_up=set_up, ask=ask)


def set_up_judge(check: Check, config: Config, hooks: Hooks, git: Git) -> JudgeSetUp:
    if check.judge in DRY_RUNS:
        raise AutogptError(f"{check.judge} cannot be a judge. Name an agent that answers questions.")
    agent = hooks.find_agent(check.judge, _judge_config(check, config))
    agent.check()
    words = {word.rstrip(".").removeprefix("./") for word in re.findall(r"[\w./-]+", check.ask)}
    texts = {}
    for path in git.paths("ls-files", "-z", "--cached", "--others", "--exclude-standard"):
        file = Path(git.path, path)
        if path in words and "." in path and file.is_file():
            # A learner must not set its own exam.
            texts[path] = without_promotions(file.read_text("utf-8-sig", "replace"), git.path)
    return JudgeSetUp(agent=fingerprint.of_agent(agent, check.judge), files=texts)


def _judge_config(check: Check, config: Config) -> Config:
    timeout = check.timeout or config.bench.test_timeout
    bench = replace(config.bench, agent=check.judge, model=check.judge_model, effort="", agent_args=(), timeout=timeout)
    return replace(config, bench=bench)
