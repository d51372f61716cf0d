"""Put each task to the agent the way your team writes tickets."""

HOUSE_RULES = "Keep the change small, and do not add dependencies."


def pytest_autogpt_prompt(task, prompt):
    return f"Ticket: {task.title}\n\n{prompt}\n{HOUSE_RULES}\n"
