def test_task(_autogpt_upkeep: None) -> None:
    """The task is valid, and the work that runs no agent has been done on it. Its fixture skips or fails otherwise."""
