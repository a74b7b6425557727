"""`solve_qp`."""

import warnings
from typing import Any

from gramian.solvers.certificate import Status
from gramian.solvers.qp.explanation import explain
from gramian.solvers.qp.program import Program
from gramian.solvers.qp.solve import Solution, solve_program


def solve_qp(
    P: Any,
    q: Any,
    G: Any = None,
    h: Any = None,
    A: Any = None,
    b: Any = None,
    lb: Any = None,
    ub: Any = None,
    *,
    atol: float = 1e-8,
    rtol: float = 1e-9,
    max_time: float | None = None,
) -> Solution:
    """Minimise ½ xᵀPx + qᵀx subject to Gx <= h, Ax = b and lb <= x <= ub.

    Parameters
    ----------
    P : matrix, DiagonalPlusLowRank or None
        Symmetric and positive semidefinite, with both triangles. It may be singular, or None for a linear program.
    q, G, h, A, b, lb, ub
        Dense or sparse. Limits may be infinite, as are those of 1e20 or more. One number stands for a whole vector.
    atol, rtol : float
        "optimal" means that each row of the KKT conditions, and the duality gap, is within `atol` plus `rtol` times
        the summed sizes of its own terms. For a purely absolute test, set `rtol=0`.
    max_time : float or None
        Seconds after which to stop at the end of the step in hand.

    Returns
    -------
    Solution
        `x`, `y`, `z`, `z_box` and `certificate`. Any status but "optimal" also gives a `ConvergenceWarning`.
    """
    solution = solve_program(Program.of(P, q, G, h, A, b, lb, ub), atol, rtol, max_time)
    if solution.certificate.status is not Status.OPTIMAL:
        from sklearn.exceptions import ConvergenceWarning  # Only now, since it takes a second to load.

        warnings.warn(explain(solution), ConvergenceWarning, stacklevel=2)
    return solution
