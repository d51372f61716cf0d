"""Made-up measurements, for testing what happens to a skill once it has one."""

from pytest_autogpt.core.git import Git
from pytest_autogpt.core.trees import File
from pytest_autogpt.evolution import agent_files
from pytest_autogpt.evolution.skills import history
from pytest_autogpt.evolution.skills.format import parse_skill
from pytest_autogpt.evolution.skills.library import Library

from support import school


def prove(repo, name, *args, place="agents", verdict="better", files=None, **options):
    library = Library(repo.path)
    texts = {"SKILL.md": school.skill(name, *args, **options), **(files or {})}
    skill = parse_skill(name, {path: File(text.encode()) for path, text in texts.items()})
    skill = agent_files.bound(skill, agent_files.standing(Git(repo.path), library), library)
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
            measures={"tests": history.Figure(difference=0.25, interval=(0.05, 0.5))},
            confidence=0.95,
            agent="scripted",
            harness=agent_files.as_agent_files(agent_files.standing(Git(repo.path), library)).fingerprint(),
            context="",
            place=place,
        )
    )
