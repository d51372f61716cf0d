"""Drawing trials from real agents' outcomes.

The file has a row for each agent, a column for each task, and cells such as 3/5 for three passes in five trials.
"""

import csv
import itertools
from statistics import fmean


class RealOutcomes:
    """Equal variants are different trials of one agent. The better one is another agent, about `gain` ahead."""

    def __init__(self, path, gain=0.2):
        with path.open(newline="", encoding="utf-8-sig") as file:
            _, *rows = csv.reader(file)
        agents = [{n: tuple(map(int, cell.split("/"))) for n, cell in enumerate(row[1:]) if cell} for row in rows]
        # An agent whose repeats never differ has had one result copied.
        agents = [each for each in agents if any(0 < passes < trials for passes, trials in each.values())]
        self.rates = [[passes / trials for passes, trials in each.values() if trials >= 4] for each in agents]
        """Each agent's pass rate on each task that it tried at least four times."""
        self._pairs = []
        for old, new in itertools.permutations(agents, 2):
            tasks = [(old[n], new[n]) for n in sorted(old.keys() & new.keys()) if min(old[n][1], new[n][1]) >= 4]
            if len(tasks) >= 60:
                rates = [fmean(passes / trials for passes, trials in cells) for cells in zip(*tasks, strict=True)]
                if abs(rates[1] - rates[0] - gain) <= 0.02:
                    self._pairs.append((tasks, *rates))

    def draw(self, size, repeats, rng):
        """Return each task's trials for a baseline, its equal and a better agent; and the two true pass rates."""
        tasks, *rates = rng.choice(self._pairs)

        def trials(cell, count):
            return [number < cell[0] for number in rng.sample(range(cell[1]), count)]

        drawn = [(trials(old, 2 * repeats), trials(new, repeats)) for old, new in rng.choices(tasks, k=size)]
        return zip(*((old[:repeats], old[repeats:], new) for old, new in drawn), strict=True), *rates

    def draw_equals(self, size, variants, rng):
        """Return, for each task, one trial for each of several variants that are the same agent."""
        cells = []
        while len(cells) < 60:
            tasks, *_ = rng.choice(self._pairs)
            cells = [old for old, _ in tasks if old[1] >= variants]
        drawn = []
        for passes, trials in rng.choices(cells, k=size):
            drawn.append([number < passes for number in rng.sample(range(trials), variants)])
        return drawn
