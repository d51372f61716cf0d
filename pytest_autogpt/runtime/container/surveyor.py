"""Runs in an image, on its Python, which may be as old as 3.7. It says what the image has.

It also makes an outline of that Python's packages: their names, and the few files that say how they are imported.
"""

from __future__ import annotations

import json
import os
import shutil
import subprocess
import sys

DEEPEST = 4
LARGEST_COPIED = 200_000


def make_outline(folder: str, target: str, depth: int = 0) -> None:
    os.makedirs(target, exist_ok=True)
    for name in os.listdir(folder) if os.access(folder, os.R_OK | os.X_OK) else ():
        path = os.path.join(folder, name)
        place = os.path.join(target, name)
        if os.path.exists(os.path.join(path, "__init__.py")):
            os.makedirs(place, exist_ok=True)
            open(os.path.join(place, "__init__.py"), "w").close()
        elif os.path.isdir(path):
            if depth < DEEPEST:
                make_outline(path, place, depth + 1)
        elif is_read_outside(path, depth):
            shutil.copyfile(path, place)
        else:
            open(place, "w").close()


def is_read_outside(path: str, depth: int) -> bool:
    is_wanted = path.endswith(("/entry_points.txt", "/METADATA")) or (depth == 0 and path.endswith((".pth", ".py")))
    return is_wanted and os.access(path, os.R_OK) and os.path.getsize(path) < LARGEST_COPIED


def programs_on_path() -> dict[str, str]:
    programs: dict[str, str] = {}
    for folder in os.get_exec_path():
        for name in os.listdir(folder) if os.path.isdir(folder) and os.access(folder, os.R_OK) else ():
            programs.setdefault(name, os.path.join(folder, name))
    return programs


def main() -> None:
    folder = sys.argv[1]
    with open(os.path.join(folder, "orders.json")) as file:
        orders = json.load(file)
    # The entry program needs this one.
    __import__("ctypes")
    python = json.loads(subprocess.check_output([sys.executable, "-c", orders["probe"]], cwd="/").splitlines()[-1])
    python["paths"] = [path for path in python["paths"] if path != "/"]
    for path in python["paths"]:
        make_outline(path, os.path.join(folder, "outline") + path)
    managers = {name: os.path.expanduser("~/" + place) for name, place in orders["managers"].items()}
    survey = {
        "python": python,
        "programs": programs_on_path(),
        "managers": {name: place for name, place in managers.items() if os.path.isdir(place)},
        "has_musl": any(name.startswith("ld-musl") for name in os.listdir("/lib")),
    }
    with open(os.path.join(folder, "survey.json"), "w") as file:
        json.dump(survey, file)


if __name__ == "__main__":
    main()
