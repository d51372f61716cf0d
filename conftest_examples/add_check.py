"""Hold patches to a rule that the config cannot state: new public functions have a docstring."""

import ast


def undocumented(text):
    functions = (node for node in ast.walk(ast.parse(text)) if isinstance(node, ast.FunctionDef))
    return {node.name for node in functions if not node.name.startswith(("_", "test")) and not ast.get_docstring(node)}


def docstrings(change):
    for path, text in change.after.items():
        if path.endswith(".py"):
            for name in sorted(undocumented(text) - undocumented(change.before.get(path, ""))):
                yield f"{path}: {name} has no docstring"


def pytest_autogpt_checks():
    return {"docstrings": docstrings}
