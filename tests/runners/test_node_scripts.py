import json

import pytest

from pytest_autogpt.runners.jest import Jest
from pytest_autogpt.runners.mocha import Mocha
from pytest_autogpt.runners.node_test import NodeTest
from pytest_autogpt.runners.vitest import Vitest

NPX = "npx --no-install"


@pytest.mark.parametrize(
    ("runner", "script", "command"),
    [
        (NodeTest, "node --test --import tsx 'test/**/*.ts'", "node --test --import tsx"),
        (NodeTest, "node build.js && node --import ./setup.js --test test", "node --import ./setup.js --test"),
        (NodeTest, "tsx --test --test-reporter spec test/*.ts", f"{NPX} tsx --test"),
        (
            Mocha,
            "nyc mocha --require ./setup.js -R dot --check-leaks test",
            f"{NPX} mocha --require ./setup.js --check-leaks",
        ),
        (
            Jest,
            "eslint . && cross-env TZ=UTC jest --config setup.js --coverage",
            f"TZ=UTC {NPX} jest --config setup.js",
        ),
        (
            Jest,
            "node --no-warnings node_modules/jest/bin/jest.js --maxWorkers 2",
            f"NODE_OPTIONS=--no-warnings {NPX} jest --maxWorkers 2",
        ),
        (Vitest, "vitest run --config='a b.ts' --watch=false", f"{NPX} vitest run '--config=a b.ts'"),
    ],
)
def test_test_scripts_options_are_kept_and_its_choice_of_files_is_not(tmp_path, runner, script, command):
    (tmp_path / "test").mkdir()
    (tmp_path / "setup.js").touch()
    (tmp_path / "package.json").write_text(json.dumps({"scripts": {"test": script}}))
    test_cmd, _ = runner().detect(tmp_path)
    assert test_cmd == f"{command} {{tests}}"
    assert runner().recognises(test_cmd)
