"""Scripted replies for the built-in agent."""

import json

from support import shop
from support.servers import Call

READ = Call("read_file", {"path": "shop/cart.py"})
MEND = Call("edit_file", {"path": "shop/cart.py", "old": "return price", "new": "return price * quantity"})
TEST = Call("run_tests", {})
DONE = Call("finish", {"outcome": "done", "evaluation": "It works."})
GIVE_UP = Call("finish", {"outcome": "failed", "evaluation": "That was the wrong file."})
BREAK = Call("write_file", {"path": "shop/cart.py", "content": shop.BROKEN + "# a wrong turn\n"})


def plan(*subtasks):
    """Each is an intent, followed by its files."""
    return Call("plan", {"subtasks": [{"intent": each.split()[0], "files": each.split()[1:]} for each in subtasks]})


def write(path, content="X = 1\n"):
    return Call("write_file", {"path": path, "content": content})


def results(request):
    """What came of the calls in the last step."""
    messages = request["messages"]
    last = max(n for n, message in enumerate(messages) if message["role"] == "assistant")
    return [message["content"] for message in messages[last:] if message["role"] == "tool"]


def offered(request):
    return {tool["function"]["name"] for tool in request["tools"]}


def said(request):
    return json.dumps(request["messages"])
