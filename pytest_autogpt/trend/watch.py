"""Adding a point to a trend when one is due. A run that was cut off goes on with the trials that it has paid for."""

import secrets
from collections.abc import Callable, Iterable
from dataclasses import replace
from datetime import UTC, date, datetime, timedelta

from pytest_autogpt.agents.base import Preset
from pytest_autogpt.analysis.outcomes import Outcomes, score
from pytest_autogpt.analysis.selection import outcomes_of
from pytest_autogpt.analysis.trend import Point, Step, step_between, values_of
from pytest_autogpt.core.errors import AutogptError
from pytest_autogpt.core.git import Git
from pytest_autogpt.core.keys import differing_keys, digest
from pytest_autogpt.core.options import DEFAULT_LIMIT
from pytest_autogpt.core.records import TREND, Revision
from pytest_autogpt.core.text import count
from pytest_autogpt.reports.run_summary import MOST_LOST
from pytest_autogpt.run.plan import Arm
from pytest_autogpt.run.planning import Planned
from pytest_autogpt.run.request import RunRequest
from pytest_autogpt.run.result import RunResult
from pytest_autogpt.run.variants import VariantRequest
from pytest_autogpt.store.aliases import task_aliases
from pytest_autogpt.store.identity import grading_by
from pytest_autogpt.store.revisions import choose_revision
from pytest_autogpt.store.store import Store
from pytest_autogpt.trend.series import Pin, Purchase, Series, SeriesFile

INTERVAL = timedelta(days=7)

_REACH = ("runtime", "pass_env", "sandbox_readable", "sandbox_writable")


class Watch:
    """`plan` and `launch` bring the user's hooks, and xdist."""

    def __init__(
        self,
        git: Git,
        store: Store,
        request: RunRequest,
        *,
        plan: Callable[[RunRequest], Planned],
        launch: Callable[[RunRequest], RunResult],
        say: Callable[[str], None],
    ) -> None:
        self._git = git
        self._store = store
        self._request = replace(request, variants=[VariantRequest(name=TREND, default_files="current")])
        self._launch = launch
        self._say = say
        self._today = plan(replace(self._request, only_plans=True))
        self.config = self._today.plan.config
        [self._arm] = self._today.plan.arms
        self.agent = self._arm.revision.labels["agent"]
        self._file = SeriesFile(store, self._arm.bench)

    def update(self, *, now: bool, repin: bool) -> Series:
        """Return the series, with a new point if one was due and could be finished."""
        with self._file.locked():
            series = self._file.read() or Series(pin=self._new_pin())
            if repin and series.pin != self._new_pin():
                series = replace(series, pin=self._new_pin(), unfinished=None)
                now = True
            if self._request.options.limit not in (None, series.pin.limit):
                raise AutogptError(
                    f"This trend was pinned with --limit {series.pin.limit}. Add --repin to pin today's tasks."
                )
            installed = self._installed()
            if why := self._why_due(series, installed, now=now):
                self._say(why)
                self._add_point(series, installed)
            return series

    def _new_pin(self) -> Pin:
        tasks = [task.id for task in self._today.plan.tasks]
        limit = self._request.options.limit
        return Pin(tasks=tasks, files=self._arm.files, limit=DEFAULT_LIMIT if limit is None else limit)

    def _installed(self) -> str:
        """A preset's fingerprint is of our settings for it. That of the user's own agent is of its code."""
        [agent] = self._today.agents
        if isinstance(agent.agent, Preset):
            return agent.agent.installed_version()
        return digest(agent.keys.current["agent"])

    def _reach(self) -> dict[str, object]:
        reach: dict[str, object] = {f"`{key}`": digest(getattr(self._arm.bench, key)) for key in _REACH}
        [agent] = self._today.agents
        if isinstance(agent.agent, Preset):
            reach["the preset's limits or tools"] = agent.keys.current["agent"]
        return reach

    def _why_due(self, series: Series, installed: str, *, now: bool) -> str:
        if series.unfinished:
            return "Going on with a point that was not finished."
        if not series.last:
            return f"This is the first point. It pins {count(len(series.pin.tasks), 'task')} and today's agent files."
        if installed != series.last.installed:
            return "A point is due, since the agent has changed."
        if datetime.now(UTC).date() >= next_due(series):
            return "A point is due, since the last is a week old."
        return "A point was asked for." if now else ""

    def _add_point(self, series: Series, installed: str) -> None:
        begun = series.unfinished
        if begun and begun.reach != self._reach():
            self._say("Your settings have changed since, so its trials so far cannot be used.")
            begun = None
        salt = begun.salt if begun else secrets.token_hex(6)
        arm = self._arm_of(series.pin, salt)
        bench = arm.bench
        purchase = Purchase(
            salt=salt,
            revision=arm.revision.id,
            installed=installed,
            reach=self._reach(),
            grading=digest([grading_by(bench), {name: check.key for name, check in self.config.checks.items()}]),
        )
        if begun and begun.revision == purchase.revision:
            purchase = replace(purchase, installed=begun.installed, had_errors=begun.had_errors)
        request = replace(
            self._request,
            arms=[arm],
            tasks=self._todays_ids(series.pin),
            revisions=self._to_grade_alike(series.last, purchase, arm.revision),
        )
        series.unfinished = purchase
        self._file.write(series)

        result = self._launch(request)
        if result.budget.stopped:
            raise AutogptError(f"The point is not finished. {result.budget.stopped}")
        if result.reasons()["budget"] or len(result.endings) < len(result.selected):
            return
        outcomes = self._outcomes(arm.revision)
        lost = len(outcomes.errored)
        share_allowed = 0.5 if purchase.had_errors else MOST_LOST
        if not outcomes.scored or lost > share_allowed * (lost + len(outcomes.scored)):
            series.unfinished = replace(purchase, had_errors=True)
            self._file.write(series)
            raise AutogptError(
                f"The point is not finished: {count(len(outcomes.scored), 'task')} could be scored, and {lost} ended "
                "in an error. Run `autogpt doctor`, and then this again. Finished trials are kept."
            )
        series.points.append(self._point(outcomes, series.last, purchase))
        series.last = purchase
        series.unfinished = None
        self._file.write(series)

    def _arm_of(self, pin: Pin, salt: str) -> Arm:
        keys = self._today.agents[0].keys
        labels = self._arm.revision.labels
        stored = self._store.revisions()
        revision = choose_revision(stored, TREND, keys, pin.files, salt=salt, purpose=TREND, labels=labels)
        return Arm(revision=revision, files=pin.files, bench=self._arm.bench)

    def _todays_ids(self, pin: Pin) -> list[str]:
        aliases = task_aliases(self._git, self._store, set(pin.tasks))
        live = self._store.task_ids()
        renamed = dict.fromkeys(aliases.get(task, task) for task in pin.tasks)
        tasks = [task for task in renamed if task in live]
        if 2 * len(tasks) < len(pin.tasks):
            raise AutogptError(
                f"Only {len(tasks)} of the {len(pin.tasks)} pinned tasks are left. Pin today's with --repin."
            )
        return tasks

    def _to_grade_alike(self, last: Purchase | None, purchase: Purchase, revision: Revision) -> list[Revision]:
        """Return the last point's revision, unless its patches would now run under other limits."""
        if not last or last.reach != purchase.reach:
            return []
        earlier = self._revision(last)
        return [earlier] if earlier.setup["sandbox"] == revision.setup["sandbox"] else []

    def _point(self, outcomes: Outcomes, last: Purchase | None, purchase: Purchase) -> Point:
        step = Step()
        if last and (settings := differing_keys(last.reach, purchase.reach)):
            step = Step(left_out={", ".join(settings): len(outcomes.scored)})
        elif last:
            step = step_between(self._outcomes(self._revision(last)), outcomes, self.config.checks)
        runs = [trial.run for trial in outcomes.trials if trial.scored and trial.run]
        return Point(
            **vars(step),
            date=datetime.now(UTC).isoformat(timespec="seconds"),
            model=_listed(run.model for run in runs) or self._arm.bench.model or None,
            version=_listed(run.version for run in runs) or self._today.agents[0].agent.installed_version() or None,
            tasks=len(outcomes.scored),
            errors=len(outcomes.errored),
            cost_usd=score(outcomes, outcomes.scored).cost_usd,
            measures=values_of(outcomes, self.config.checks),
            graded_differently=last is not None and last.grading != purchase.grading,
        )

    def _revision(self, purchase: Purchase) -> Revision:
        for revision in self._store.revisions():
            if revision.id == purchase.revision:
                return revision
        raise AutogptError(
            f"The trials of the last point are gone from {self._store.folder}. Restore them, or remove its folder "
            "`trends` to begin anew."
        )

    def _outcomes(self, revision: Revision) -> Outcomes:
        return outcomes_of(self._store, revision, task_aliases(self._git, self._store))


def next_due(series: Series) -> date:
    """Return the day of the next weekly point. It goes by days, so that a nightly job does not miss it by minutes."""
    return datetime.fromisoformat(series.points[-1].date).date() + INTERVAL


def _listed(values: Iterable[str | None]) -> str:
    return ", ".join(sorted({value for value in values if value}))
