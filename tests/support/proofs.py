"""Made-up measurements, for testing what happens to a skill once it has one."""

from pytest_autogpt.evolution import harness
from pytest_autogpt.git import Git
from pytest_autogpt.model import File
from pytest_autogpt.skills import history
from pytest_autogpt.skills.format import parse_skill
from pytest_autogpt.skills.library import Library

from support import school


def prove(repo, name, *args, place="agents", verdict="better", files=None, **options):
    library = Library(repo.path)
    texts = {"SKILL.md": school.skill(name, *args, **options), **(files or {})}
    skill = parse_skill(name, {path: File(text.encode()) for path, text in texts.items()})
    library.add(skill, "user")
    figures = dict.fromkeys(("number", "tasks", "wins", "losses", "left_out", "trials"), 1)
    figures |= dict.fromkeys(("cost_usd", "cost_ratio", "model", "agent_version", "loaded", "tasks_needed"))
    library.record(
        history.Measured(
            **figures,
            name=name,
            version=skill.version,
            attempt=skill.version,
            question="add",
            verdict=verdict,
            effect=0.25,
            interval=(0.05, 0.5),
            confidence=0.95,
            agent="scripted",
            harness=harness.as_harness(harness.standing(Git(repo.path), library)).fingerprint(),
            context="",
            place=place,
        )
    )
