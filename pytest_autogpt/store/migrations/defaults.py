"""The defaults of formats 1 and 2, which their records leave out. These must never follow today's."""

from collections.abc import Mapping

ATTEMPT: dict[str, object] = {
    "model": "",
    "effort": "",
    "agent_args": [],
    "timeout": 1800.0,
    "trial_budget": 0.0,
    "setup_cmd": "",
    "install_cmd": "",
    "services_cmd": "",
    "env": "auto",
    "hide_tests": False,
    "agent_hosts": [],
    "sandbox": False,
}
TEST_CMD = "python -m pytest -q {tests}"
PROMPTS = "message"
VERDICT: dict[str, object] = {
    "test_cmd": TEST_CMD,
    "setup_cmd": "",
    "install_cmd": "",
    "services_cmd": "",
    "test_timeout": 600.0,
    "env": "auto",
    "regression": "auto",
    "regression_seconds": 10.0,
    "test_globs": [],
    "source_globs": [],
}
BUILTIN: dict[str, object] = {
    "max_steps": 80,
    "max_tokens": 2_000_000,
    "max_depth": 2,
    "context_tokens": 24_000,
    "reply_tokens": 8000,
    "workers": 3,
}


def resolved(recorded: Mapping[str, object], defaults: Mapping[str, object]) -> dict[str, object]:
    """Return the value that each of these settings had, in today's JSON form."""
    settings = {}
    for name, default in defaults.items():
        value = recorded.get(name, default)
        if isinstance(default, float) and isinstance(value, int):
            value = float(value)
        settings[name] = value
    return settings


def changed(settings: Mapping[str, object], defaults: Mapping[str, object]) -> dict[str, object]:
    """Return what an earlier release would have recorded of these settings."""
    return {name: settings[name] for name in defaults if name in settings and settings[name] != defaults[name]}
