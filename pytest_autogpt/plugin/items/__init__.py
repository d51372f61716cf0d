"""The modules that stand in for ``.autogpt/config.toml`` when pytest collects it."""

from pytest_autogpt.plugin.items import benchmarking, calibrating, previewing, regrading, verifying

BY_MODE = {
    "run": benchmarking,
    "verify": verifying,
    "regrade": regrading,
    "calibrate": calibrating,
    "preview": previewing,
}
