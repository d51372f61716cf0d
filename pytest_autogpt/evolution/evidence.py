"""The files that the learner is given. It is handed training trials only, and nothing else is read here."""

import re
from collections.abc import Iterator, Mapping, Sequence

from pytest_autogpt.agents.transcripts import readable
from pytest_autogpt.core.records import Trial
from pytest_autogpt.core.text import dollars, seconds
from pytest_autogpt.core.trees import File, Tree
from pytest_autogpt.evolution.skills.library import Library
from pytest_autogpt.reports.show import facts_of, read_text, why_it_failed
from pytest_autogpt.store import Store

LONGEST_FILE = 20_000
SUCCESSES_SHOWN = 3
"""The most passing trials that the learner is shown from the cheapest, and again from the costliest."""


def gather(
    trials: Sequence[Trial], fixes: Mapping[str, str], store: Store, library: Library, agent_files: Tree
) -> Tree:
    passes = sorted((trial for trial in trials if trial.passed), key=_expense)
    cheap = passes[: min(SUCCESSES_SHOWN, (len(passes) + 1) // 2)]
    groups = {
        "failed": [trial for trial in trials if not trial.passed],
        "solved-cheaply": cheap,
        "solved-dearly": passes[len(cheap) :][-SUCCESSES_SHOWN:],
    }
    texts = {"README.md": "\n".join(_overview(groups, len(trials), store))}
    for group, members in groups.items():
        for trial in members:
            described = _trial_files(trial, fixes[trial.task], store)
            texts |= {f"{group}/{trial.task}/{name}": text for name, text in described.items()}
    texts |= {f"harness/{_inert(path)}": file.text for path, file in agent_files.items() if b"\0" not in file.data}
    # Only the text of earlier skills is given. How they fared on held-out tasks is a held-out result.
    texts |= {f"tried/{skill.name}.{skill.version}.txt": skill.text for skill in library.skills()}
    return {f"evidence/{name}": File(_cut(text).encode(errors="replace")) for name, text in texts.items()}


def _overview(groups: Mapping[str, Sequence[Trial]], total: int, store: Store) -> Iterator[str]:
    tasks = store.all_tasks()
    yield f"# The agent failed {len(groups['failed'])} of {total} tasks"
    for group, members in groups.items():
        yield from ("", f"## {group}/", "")
        for trial in members:
            assert trial.run
            assert trial.verdict
            facts = [trial.verdict.reason, *trial.flags, seconds(trial.run.duration_s), dollars(trial.run.cost_usd)]
            yield f"- {trial.task}: {tasks[trial.task].title} ({', '.join(facts)})"
    yield ""


def _trial_files(trial: Trial, fix: str, store: Store) -> dict[str, str]:
    """Return the files that describe one trial to the learner, by name."""
    assert trial.verdict
    files = store.files(trial)
    facts = [f"outcome: {trial.verdict.reason}", *(f"{label}: {value}" for label, value in facts_of(trial).items())]
    return {
        "prompt.txt": read_text(files.prompt),
        "agent.diff": read_text(files.patch),
        "real-fix.diff": fix,
        "result.txt": "\n".join([*facts, "", why_it_failed(trial)]),
        "transcript.txt": readable(read_text(files.transcript)),
    }


def _expense(trial: Trial) -> tuple[float, int, float]:
    assert trial.run
    return trial.run.cost_usd or 0, trial.run.input_tokens or 0, trial.run.duration_s


def _inert(path: str) -> str:
    """Return a name that no agent loads. Under its own name, the learner would take the file as instructions."""
    return re.sub(r"(^|/)\.", r"\1dot-", path) + ".txt"


def _cut(text: str) -> str:
    half = LONGEST_FILE // 2
    return text if len(text) <= LONGEST_FILE else f"{text[:half]}\n[... left out ...]\n{text[-half:]}"
