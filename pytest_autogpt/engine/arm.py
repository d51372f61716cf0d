"""One of the set-ups that a run pays for. A benchmark has one, and a test of a skill has two or more."""

import time
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Self

from pytest_autogpt.agents.files import AgentFiles
from pytest_autogpt.core.keys import digest
from pytest_autogpt.core.records import Revision
from pytest_autogpt.core.serialization import from_json, to_json


@dataclass(frozen=True, kw_only=True)
class Arm:
    revision: Revision
    harness: AgentFiles

    @classmethod
    def of(
        cls, variant: str, setup: Mapping[str, object], harness: AgentFiles, salt: str = "", purpose: str = ""
    ) -> Self:
        """Arms made of the same things share their stored trials. A new `salt` asks for new ones."""
        files = {
            "agent_files": "" if harness.mode == "history" else harness.mode,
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
