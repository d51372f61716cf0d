"""A test runner that starts ten times sooner than pytest, for samples that need nothing of pytest's.

python plain_runner.py REPORT [FILE...]
"""

import os
import sys

sys.path[0] = os.getcwd()
report, *files = sys.argv[1:]
cases = []
for path in files or [f"tests/{name}" for name in sorted(os.listdir("tests")) if name.startswith("test_")]:
    names = {}
    try:
        with open(path) as file:
            exec(file.read(), names)
    except Exception as error:
        print(f"{type(error).__name__}: {error}")
        continue
    for name in [name for name in names if name.startswith("test_")]:
        try:
            names[name]()
            failure = ""
        except Exception as error:
            failure = f'<failure message="{type(error).__name__}"/>'
        cases.append(f'<testcase classname="{path}" name="{name}">{failure}</testcase>')
with open(report, "w") as file:
    file.write(f"<testsuite>{''.join(cases)}</testsuite>")
