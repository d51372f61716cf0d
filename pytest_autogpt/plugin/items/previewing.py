def test_task(_autogpt_prompt: str) -> None:
    """The task's prompt can be rendered."""
    assert _autogpt_prompt
