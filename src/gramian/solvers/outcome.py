"""How the solve of one dual ended."""

import math
from typing import NamedTuple

from gramian.solvers.certificate import Certificate, Status


class Outcome(NamedTuple):
    level: tuple[float, float]
    highest_rise: float
    """In the first group."""
    violation: float
    tolerance: float
    objective: float
    gap: float
    steps: int
    seconds: float
    stop: Status = Status.STALLED
    """The status, unless the answer is within the tolerance all the same."""

    @property
    def optimal(self) -> bool:
        return self.violation <= self.tolerance and math.isfinite(self.objective)

    def certificate(self, definite: bool) -> Certificate:
        gap = self.gap if definite else math.nan
        status = Status.OPTIMAL if self.optimal else self.stop
        return Certificate(
            status, self.objective + gap, self.objective, gap, self.violation, self.tolerance, self.steps, self.seconds
        )
