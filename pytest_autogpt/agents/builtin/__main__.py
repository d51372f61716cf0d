"""The agent's process. It reads its orders from standard input, and works in the current folder."""

import os
import signal
import sys
from pathlib import Path

from pytest_autogpt.agents.builtin.client import Model
from pytest_autogpt.agents.builtin.loop import Solo
from pytest_autogpt.agents.builtin.orders import KEY_VARIABLE, Orders, Stop, report
from pytest_autogpt.agents.builtin.team import Team
from pytest_autogpt.agents.builtin.workbench import Workbench
from pytest_autogpt.core.serialization import from_json


def main() -> None:
    # Usage is reported as it comes, so at a timeout there is nothing left to say.
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    orders = from_json(sys.stdin.read(), Orders)
    model = Model(orders, os.environ.pop(KEY_VARIABLE, ""))
    workbench = Workbench(Path.cwd(), orders)
    strategy_class = Team if orders.team else Solo
    strategy = strategy_class(orders, model, workbench)
    try:
        report("end", "agent", strategy.run(), flag="", unavailable=False)
    except Stop as stop:
        report("end", "agent", str(stop), flag=stop.flag, unavailable=stop.unavailable)


main()
