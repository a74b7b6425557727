"""The evidence that comes with every answer."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from enum import StrEnum


class Status(StrEnum):
    """How a solve ended, from best to worst."""

    OPTIMAL = "optimal"
    TIME_LIMIT = "time_limit"
    ITERATION_LIMIT = "iteration_limit"
    STALLED = "stalled"
    INFEASIBLE = "infeasible"
    UNBOUNDED = "unbounded"


_SEVERITY = {status: rank for rank, status in enumerate(Status)}


@dataclass(frozen=True)
class Certificate:
    """How near to optimal an answer is, measured in float64 on the user's own data.

    Attributes
    ----------
    status : Status
        "optimal" means that `kkt_residual <= tolerance`.
    primal_objective, dual_objective : float
        The optimum lies between them.
    gap : float
        Their difference. It and the primal objective are NaN for an indefinite kernel, where "optimal" means a KKT
        point.
    kkt_residual : float
        The largest violation of the optimality conditions.
    tolerance : float
        The residual that was allowed: `tol`, or less where the problem's scale would make `tol` vacuous.
    iterations : int
    seconds : float
    parts : tuple of Certificate
        One for each problem of a fit that has several. The fields above are then the worst part's, except that
        `iterations` and `seconds` are for the whole fit.
    approximation : str or None
        The features that stood in for the kernel, if any did. The certificate is then for the problem over them.
    """

    status: Status
    primal_objective: float
    dual_objective: float
    gap: float
    kkt_residual: float
    tolerance: float
    iterations: int
    seconds: float
    parts: tuple["Certificate", ...] = field(default=(), repr=False)
    approximation: str | None = None

    @classmethod
    def summarising(
        cls, parts: Sequence["Certificate"], seconds: float, approximation: str | None = None
    ) -> "Certificate":
        parts = [replace(part, approximation=approximation) for part in parts] if approximation else parts
        worst = max(parts, key=lambda part: (_SEVERITY[part.status], part.kkt_residual))
        iterations = sum(part.iterations for part in parts)
        return replace(worst, iterations=iterations, seconds=seconds, parts=tuple(parts) if len(parts) > 1 else ())

    @property
    def status_if_refuted(self) -> Status:
        """What a later check reports if it finds the tolerance unmet: the limit that stopped the fit, or a stall."""
        return Status.STALLED if self.status == Status.OPTIMAL else self.status

    @property
    def shortfall(self) -> str:
        return f"Its KKT residual is {self.kkt_residual:.3g}, against a tolerance of {self.tolerance:.3g}."

    def __str__(self) -> str:
        problem = f" for the problem approximated by {self.approximation}" if self.approximation else ""
        return (
            f"{self.status}{problem}: KKT residual {self.kkt_residual:.2g} (tolerance {self.tolerance:.2g}), "
            f"dual objective {self.dual_objective:.8g}, gap {self.gap:.2g}, {self.iterations:,} iterations"
        )
