"""What the benchmarks share that report on made-up trials."""

from pytest_autogpt.agents.claude import Claude
from pytest_autogpt.agents.files.choice import AgentFiles
from pytest_autogpt.core.config import Bench
from pytest_autogpt.core.records import Revision
from pytest_autogpt.store.identity import agent_set_up, with_agent_files

_SET_UP = with_agent_files(agent_set_up(Bench(), Claude(), (), title_only=False), AgentFiles())


def revision_of(variant, created=0):
    return Revision(id=variant, variant=variant, setup=_SET_UP, created=created)
