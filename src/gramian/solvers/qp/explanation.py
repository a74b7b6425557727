"""Says in words why a solution is not optimal."""

from collections.abc import Callable

from gramian.solvers.certificate import Status
from gramian.solvers.qp.solve import Solution

_LISTED = 10


def explain(solution: Solution, name_of: Callable[[str, int], str] = "{}[{}]".format) -> str:
    """`name_of` takes a key of `Solution.conflict`, and one of its numbers."""
    certificate = solution.certificate
    if certificate.status == Status.INFEASIBLE:
        names = [name_of(kind, row) for kind, rows in solution.conflict.items() for row in rows]
        listed = ", ".join(names[:_LISTED]) + (f" and {len(names) - _LISTED:,} more" if len(names) > _LISTED else "")
        return f"The problem is infeasible. These cannot all hold: {listed}. Relax one. The multipliers are the proof."
    if certificate.status == Status.UNBOUNDED:
        return "The problem is unbounded: the objective improves for ever along the direction given. Add a constraint."
    cause = "it could get no nearer in float64. Rescale the problem"
    if certificate.status == Status.TIME_LIMIT:
        cause = "it reached max_time. Raise max_time"
    return f"The answer is not optimal: {cause}, or loosen atol or rtol. {certificate.shortfall}"
