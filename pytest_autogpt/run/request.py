"""What a caller asks of the engine."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from pytest_autogpt.core.config import Bench, Config, RuntimeName, Variant
from pytest_autogpt.core.errors import AutogptError
from pytest_autogpt.core.records import AgentFilesMode, Revision
from pytest_autogpt.run.budget import Budget
from pytest_autogpt.run.events import Listener
from pytest_autogpt.run.plan import Arm, Retries, Work
from pytest_autogpt.run.stopping import StoppingRule
from pytest_autogpt.run.variants import VariantRequest


@dataclass(frozen=True, kw_only=True)
class RunOptions:
    """The options of `core.options`, under the same names. None means not given."""

    agent: str | None = None
    model: str | None = None
    effort: str | None = None
    agent_arg: Sequence[str] | None = None
    overlay: str | None = None
    variant: str | None = None
    agent_files: AgentFilesMode | None = None
    without: Sequence[str] | None = None
    limit: int | None = None
    repeat: int | None = None
    timeout: float | None = None
    budget: float | None = None
    trial_budget: float | None = None
    fresh: bool = False
    keep: bool = False
    runtime: RuntimeName | None = None
    sandbox: bool = False
    min_pass_rate: float | None = None

    def as_variant(self) -> Variant:
        """Return the choices that a variant makes, unless it has its own."""
        return Variant(
            agent=self.agent,
            model=self.model,
            effort=self.effort,
            agent_args=tuple(self.agent_arg or ()) or None,
            agent_files=self.agent_files,
            without=tuple(self.without or ()),
            overlay=self.overlay,
        )

    def with_variant(self, variant: Variant) -> "RunOptions":
        return replace(
            self,
            agent=variant.agent,
            model=variant.model,
            effort=variant.effort,
            agent_arg=variant.agent_args,
            agent_files=variant.agent_files,
            without=variant.without,
            overlay=variant.overlay,
        )

    def applied_to(self, config: Config) -> Config:
        """Return the config with the options that hold for every variant laid over it."""
        bench = config.bench
        if self.timeout is not None:
            bench = replace(bench, timeout=self.timeout)
        if self.budget is not None:
            bench = replace(bench, budget=self.budget)
        if self.trial_budget is not None:
            bench = replace(bench, trial_budget=self.trial_budget)
        if self.runtime:
            bench = replace(bench, runtime=self.runtime)
        if self.sandbox:
            bench = replace(bench, sandbox=True)
            if bench.runtime == "host" and not self.runtime:
                bench = replace(bench, runtime=Bench.runtime)
        if bench.sandbox and bench.runtime == "host":
            raise AutogptError("The runtime `host` confines nothing, so it cannot go with `sandbox`. Drop one of them.")
        return replace(config, bench=bench)


@dataclass(frozen=True, kw_only=True)
class RunRequest:
    root: Path
    """A folder in the repository."""
    options: RunOptions
    work: Work = "trial"
    variants: Sequence[VariantRequest] = ()
    """With none, the options name them."""
    is_audit: bool = False
    """Whether to run two random halves of the one variant's agent files."""
    stopping_rule: StoppingRule | None = None
    """It is asked between tasks whether more should be bought."""
    arms: Sequence[Arm] = ()
    """Arms of the caller's own making, which take the place of the variant's."""
    tasks: Sequence[str] | None = None
    """The ids of the tasks to take, in order. By default the newest are taken, up to the limit."""
    named_tasks: frozenset[str] = frozenset()
    """The ids of tasks that are taken however old they are."""
    limits_each_source: bool = False
    revisions: Sequence[Revision] = ()
    """The revisions whose stored patches are graded again, if that is the work."""
    regrades_all: bool = False
    """Whether to grade those again even if nothing has changed."""
    retries: Retries = "none"
    only_plans: bool = False
    """Whether nothing will be run, so that the agents need not be able to start."""
    budget: Budget | None = None
    """A budget that several runs share, in place of the config's."""
    listeners: Sequence[Listener] = ()
