"""The float64 check behind every certificate, spent only on the gradients that could decide it."""

import numpy as np

from gramian.kernels.gram import Gram
from gramian.solvers.dual import TARGET, Dual, Survey, survey
from gramian.solvers.selection import urges

SINGLE_ROUNDOFF = 2.0**-24
_PILOT = 64  # Rows whose error is measured first: half of them the most urgent, half spread over the support.
_SAFETY = 10  # Times the worst error seen. On 14 real sets, no row's error was above twice the pilot's worst.
_PRIOR_SAFETY = 4  # Times the error that independent roundings would give.


def exact_gradient(gram: Gram, dual: Dual, beta: np.ndarray, variables: np.ndarray | slice) -> np.ndarray:
    support = np.flatnonzero(beta)
    return dual.table[variables, TARGET] - gram.product(
        beta[support], dual.rows[support], dual.rows[variables], np.float64
    )


def recheck(gram: Gram, dual: Dual, beta: np.ndarray, gradient: np.ndarray, precision: type) -> Survey:
    """Recompute in float64 each gradient whose error could make it a highest rise or a lowest fall.

    The bound on a row's error is its sensitivity times the greater of a prior estimate and a multiple of the worst
    error measured so far. So the survey that is returned is that of the float64 gradient.
    """
    sensitivity = np.ones(len(beta)) if gram.sensitivities is None else gram.sensitivities[0][dual.rows]
    prior = np.finfo(precision).epsneg * np.sqrt(np.square(sensitivity * beta).sum())
    error, unchecked = _PRIOR_SAFETY * prior, np.ones(len(beta), np.bool_)
    state = survey(dual, beta, gradient)
    doubtful = _pilot(urges(dual, beta, gradient, state.level), np.flatnonzero(beta))
    while len(doubtful):
        exact = exact_gradient(gram, dual, beta, doubtful)
        error = max(error, _SAFETY * (np.abs(exact - gradient[doubtful]) / sensitivity[doubtful]).max())
        gradient[doubtful], unchecked[doubtful] = exact, False
        state = survey(dual, beta, gradient)
        reach = min(state.top[0] - state.bottom[0], state.top[1] - state.bottom[1]) / 2
        doubtful = np.flatnonzero(unchecked & (urges(dual, beta, gradient, state.level) + error * sensitivity >= reach))
    return state


def _pilot(urge: np.ndarray, support: np.ndarray) -> np.ndarray:
    half = min(_PILOT // 2, len(urge))
    return np.concatenate([np.argpartition(urge, -half)[-half:], support[:: 1 + len(support) // half]])
