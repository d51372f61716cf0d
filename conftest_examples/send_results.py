"""Post each new result to the address in RESULTS_URL, such as a dashboard's webhook."""

import json
import os
import urllib.request


def pytest_autogpt_trial_finished(task, trial, replayed):
    if replayed:
        return
    row = {
        "task": task.id,
        "variant": trial.variant,
        "reason": trial.verdict.reason,
        "cost_usd": trial.run.cost_usd if trial.run else None,
    }
    request = urllib.request.Request(
        os.environ["RESULTS_URL"], json.dumps(row).encode(), {"Content-Type": "application/json"}
    )
    urllib.request.urlopen(request, timeout=10).close()
