"""Feasible starting points for the duals."""

import numpy as np

from gramian.fitting.problems import Problems
from gramian.solvers.dual import GROUP, LOWER, UPPER
from gramian.solvers.selection import scattered


def feasible_start(problems: Problems, guess: np.ndarray | None) -> np.ndarray:
    """A point near the guess, or near 0, that is within the bounds and has the right sums."""
    table = problems.duals.dual.table
    beta = np.zeros(len(table)) if guess is None else np.clip(guess, table[:, LOWER], table[:, UPPER])
    if guess is None and not problems.totals.any():
        return beta
    for (start, stop), totals in zip(problems.duals.spans, problems.totals, strict=True):
        order = start + np.argsort(scattered(stop - start))
        for group in range(problems.duals.dual.groups):
            members = order[table[order, GROUP] == group]
            beta[members] = _with_sum(beta[members], table[members], totals[group])
    return beta


def _with_sum(beta: np.ndarray, table: np.ndarray, total: float) -> np.ndarray:
    """Move variables one after another: towards 0 if their sum is too large, and otherwise to their bounds."""
    missing = total - beta.sum()
    if abs(missing) <= 1e-13 * np.abs(beta).sum():
        return beta
    outwards = missing * total > 0
    goals = table[:, UPPER if total > 0 else LOWER] if outwards else np.where(beta * missing < 0, 0.0, beta)
    reached = np.cumsum(np.abs(goals - beta))
    whole = int(np.searchsorted(reached, abs(missing) * (1 + 1e-13), "right"))
    beta[:whole] = goals[:whole]
    rest = abs(missing) - (reached[whole - 1] if whole else 0.0)
    if whole < len(beta) and rest > 1e-13 * abs(missing):
        beta[whole] += np.copysign(rest, missing)
    return beta
