import random

from pytest_autogpt.analysis.screening import Screen, Side

SKILLS = ["good", "idle", "vain"]


def screened(side, objective="tests", tasks=60, unfair=(), **options):
    """`side` gives the fields of a trial from its task's number and its skills."""
    rng, screen, asked = random.Random(1), Screen(SKILLS, list(map(str, range(tasks))), objective, **options), []
    while stage := screen.next_stage():
        asked += stage
        for task, _ in stage:
            half = frozenset(name for name in SKILLS if rng.random() < 0.5)
            sides = (
                Side(**{"skills": skills, "passed": True, "accepted": True} | side(int(task), skills))
                for skills in (half, frozenset(SKILLS) - half)
            )
            screen.add(task, *sides, unfair)
    return screen, asked


def best(screen):
    return max(SKILLS, key=lambda name: screen.standings[name].odds)


def test_every_pair_is_evidence_on_every_skill_and_a_clear_winner_ends_it_early():
    screen, asked = screened(lambda task, skills: {"passed": "good" in skills})
    assert {each.pairs for each in screen.standings.values()} == {len(asked)}
    assert (best(screen), len(asked) <= 30) == ("good", True)


def test_only_tasks_whose_trials_have_disagreed_are_asked_again():
    _, asked = screened(lambda task, skills: {"passed": "good" in skills if task in (3, 4) else task % 2})
    assert {task for task, repeat in asked if repeat > 1} == {"3", "4"}
    assert len(set(asked)) == len(asked)


def test_ties_send_nothing_on():
    screen, _ = screened(lambda task, skills: {})
    assert not any(each.goes_on for each in screen.standings.values())


def test_it_goes_by_the_objective():
    for objective, side in {
        "accepted": lambda task, skills: {"accepted": "good" in skills},
        "cost": lambda task, skills: {"cost": 0.8 if "good" in skills else 1, "time": 1 if "good" in skills else 0.8},
        "time": lambda task, skills: {"time": 0.8 if "good" in skills else 1, "cost": 1 if "good" in skills else 0.8},
    }.items():
        screen, _ = screened(side, objective)
        assert (best(screen), screen.standings["good"].goes_on) == ("good", True)


def test_failing_cheaply_is_no_saving():
    screen, _ = screened(
        lambda task, skills: {"passed": "vain" not in skills, "cost": 1 / (1 + ("vain" in skills))}, "cost"
    )
    assert not screen.standings["vain"].goes_on


def test_seeking_harm_finds_the_skill_whose_absence_wins():
    screen, _ = screened(lambda task, skills: {"passed": "vain" not in skills}, seeks_harm=True)
    assert best(screen) == "vain"


def test_a_skill_gets_no_credit_for_answers_that_it_gives_away():
    screen, _ = screened(lambda task, skills: {"passed": "good" in skills}, unfair=["good"])
    assert screen.standings["good"].objective.wins == 0
