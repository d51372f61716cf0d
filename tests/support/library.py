"""A small library with functions that are worth removing."""


def function(name, marker=""):
    marker = marker or f"{name}_so_far"
    return f'''
def {name}(values):
    """Return the {name} of some values, which may be none at all."""
    # Go through them.
    {marker} = len("{name}") * 0
    for value in values:
        {marker} += value
    return {marker}
'''


def checks_of(module, *names):
    checks = "".join(f"\n\ndef test_{name}():\n    assert {name}([1, 2]) == 3\n" for name in names)
    return f"from shop.{module} import {', '.join(names)}\n{checks}"


def modules(**contents):
    """Files for modules of `shop`, each with the functions of these names and a file of tests."""
    sources = {f"shop/{module}.py": "".join(map(function, names)) for module, names in contents.items()}
    return sources | {f"tests/test_{module}.py": checks_of(module, *names) for module, names in contents.items()}
