"""Measure only bug fixes to one part of the code."""


def pytest_autogpt_modify_tasks(tasks):
    tasks[:] = [
        task
        for task in tasks
        if "fix" in task.title.lower() and any(path.startswith("shop/") for path in task.source_files)
    ]
