"""Large sparse least squares, by conjugate gradients on the normal equations. X is only ever multiplied."""

import numpy as np

from gramian.compute.blas import single_threaded_blas
from gramian.compute.rows import Rows
from gramian.kernels.matrices import centred
from gramian.solvers.certificate import Status
from gramian.solvers.factors import column_scales
from gramian.solvers.least_squares import Answer, Columns, Spectrum

_STEPS = 20_000
_RUN_VALUES, _MOST_RUNS = 200_000, 4


class _Centred:
    """√W (X − means). Mostly filled columns are shifted outright, so that an offset costs no digits."""

    def __init__(self, rows: Rows, columns: Columns) -> None:
        shift, self._team = rows.units(columns.intercept).shift[: rows.width], rows.team
        X = centred(rows.X, shift if shift.any() else None)
        self.roots, self._rest = rows.roots(slice(0, rows.count)), columns.means[: rows.width] - shift
        runs = max(1, min(_MOST_RUNS, X.nnz // _RUN_VALUES))
        self._runs = [slice(rows.count * run // runs, rows.count * (run + 1) // runs) for run in range(runs)]
        self._parts = [X[run] for run in self._runs]

    def times(self, theta: np.ndarray) -> np.ndarray:
        products = np.concatenate(self._team.map(lambda part: part @ theta, self._parts))
        return (products - (self._rest * theta).sum()) * self.roots

    def transposed_times(self, residual: np.ndarray) -> np.ndarray:
        weighted = residual * self.roots
        parts = self._team.map(lambda k: weighted[self._runs[k]] @ self._parts[k], range(len(self._runs)))
        return sum(parts) - self._rest * weighted.sum()


def solve_sparse(
    rows: Rows, intercept: bool, alphas: np.ndarray, tolerance: float, max_steps: int | None
) -> tuple[Columns, list[Answer], Spectrum]:
    columns = Columns.of(rows, intercept)
    X = _Centred(rows, columns)
    with single_threaded_blas():
        answers = [
            _solve(rows, columns, X, target, float(alpha), tolerance, max_steps) for target, alpha in enumerate(alphas)
        ]
    return columns, answers, Spectrum()


def _solve(
    rows: Rows, columns: Columns, X: _Centred, target: int, alpha: float, tolerance: float, max_steps: int | None
) -> Answer:
    """Columns are scaled to one norm, which is what makes it converge, but which changes the norm that is least.

    So with α = 0 a second run, unscaled, looks for the shortest θ that fits as well. It is kept if it gets there.
    """
    width, scale = rows.width, column_scales(columns, rows.width, alpha)[0]
    y = (rows.Y[:, target] - columns.means[width + target]) * X.roots
    allowed = np.divide(
        tolerance * columns.norms[width + target] / 2, scale, out=np.full(width, np.inf), where=scale > 0
    )

    def attempt(preconditioner: np.ndarray, limit: int) -> Answer:
        theta, steps = _conjugate_gradients(X, y, alpha, preconditioner, allowed, limit)
        offset = columns.intercept_for(target, theta)
        stop = Status.ITERATION_LIMIT if steps == max_steps else Status.STALLED
        return Answer.measured(rows, columns, target, alpha, theta, offset)._replace(steps=steps, stop=stop)

    answer = attempt(scale * scale, max_steps or _STEPS)
    if alpha == 0:
        shortest = attempt(np.sign(scale), max_steps or min(_STEPS, 1000 + 30 * answer.steps))
        if shortest.residual(columns, target, alpha, tolerance) <= tolerance:
            return shortest._replace(steps=answer.steps + shortest.steps)
    return answer


def _conjugate_gradients(
    X: _Centred, y: np.ndarray, alpha: float, preconditioner: np.ndarray, allowed: np.ndarray, limit: int
) -> tuple[np.ndarray, int]:
    """Go on until no gradient exceeds what is `allowed` for it. The residual is updated, which keeps it stable."""
    theta, direction, residual, previous = np.zeros(len(allowed)), np.zeros(len(allowed)), y.copy(), np.inf
    for step in range(limit):
        gradient = X.transposed_times(residual) - alpha * theta
        if (np.abs(gradient) <= allowed).all():
            return theta, step
        scaled = gradient * preconditioner
        slope = gradient @ scaled
        direction, previous = scaled + slope / previous * direction, slope
        image = X.times(direction)
        length = slope / (image @ image + alpha * direction @ direction)
        theta += length * direction
        residual -= length * image
    return theta, limit
