"""Add aider as `--autogpt-agent=aider`, and read its cost from what it prints."""

import re
from dataclasses import replace

from pytest_autogpt import CommandAgent


class Aider(CommandAgent):
    def read(self, output):
        totals = re.findall(r"\$([\d.]+) session", output.stdout)
        return replace(super().read(output), cost_usd=float(totals[-1]) if totals else None)


def pytest_autogpt_agent(name):
    if name == "aider":
        return Aider("aider --yes-always --message-file {prompt_file}")
    return None
