"""One of the set-ups that a run pays for. A benchmark has one, and a test of a skill has two or more."""

import time
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Self

from pytest_autogpt.model import Revision, digest, from_json, to_json
from pytest_autogpt.snapshot import Harness


@dataclass(frozen=True, kw_only=True)
class Arm:
    revision: Revision
    harness: Harness

    @classmethod
    def of(cls, variant: str, setup: Mapping[str, object], harness: Harness, salt: str = "", purpose: str = "") -> Self:
        """Arms made of the same things share their stored trials. A new `salt` asks for new ones."""
        files = {
            "agent_files": "" if harness.agent_files == "history" else harness.agent_files,
            "without": harness.without,
            "harness": harness.fingerprint(),
        }
        whole = from_json(
            to_json({**setup, **{key: value for key, value in files.items() if value}}), dict[str, object]
        )
        revision = Revision(
            id=digest([variant, whole, salt]),
            variant=variant,
            setup=whole,
            created=time.time(),
            harness_words=harness.words(),
            purpose=purpose,
        )
        return cls(revision=revision, harness=harness)
