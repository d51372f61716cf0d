"""The variants of a report, any two of which can be set against each other."""

from pytest_autogpt.analysis.checks import CheckScope
from pytest_autogpt.analysis.matchup import Matchup
from pytest_autogpt.analysis.measures import Figures
from pytest_autogpt.analysis.pairing import likeness_of
from pytest_autogpt.analysis.selection import Selection
from pytest_autogpt.core.config import Config
from pytest_autogpt.core.records import Revision


class Contest:
    def __init__(self, selection: Selection, config: Config) -> None:
        fair = selection.fair()
        self.scope = CheckScope(config.checks, fair, selection.compared)
        self.figures = [Figures(outcomes, self.scope) for outcomes in fair]
        """Every variant's, with the baseline's first."""
        self.entrants = [figures for figures in self.figures if figures.outcomes.scored]
        self.revisions: dict[str, Revision] = {name: history[-1] for name, history in selection.histories.items()}
        self.margin = config.bench.margin
        self.wanted = config.objective(has_hook_checks=bool(self.scope.uses))
        self.objective: str = self.wanted if self.all_report(self.wanted) else "tests"
        self._baseline_days = config.evolve.baseline_days
        self._matchups: dict[tuple[str, str], Matchup] = {}

    def all_report(self, measure: str) -> bool:
        return all(figures.known(measure, figures.outcomes.scored) for figures in self.entrants)

    def matchup(self, baseline: Figures, variant: Figures) -> Matchup:
        if (baseline.name, variant.name) not in self._matchups:
            arms = [baseline.outcomes, variant.outcomes]
            likeness = likeness_of(arms, [self.revisions[arm.name] for arm in arms], self._baseline_days)
            matchup = Matchup.of(baseline, variant, likeness)
            self._matchups[baseline.name, variant.name] = matchup
            self._matchups[variant.name, baseline.name] = matchup.mirror
        return self._matchups[baseline.name, variant.name]
