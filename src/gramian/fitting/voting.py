"""Turns the decisions between pairs of classes into a score for each class."""

import numpy as np

from gramian.compute.jit import compiled


def tally(decisions: np.ndarray, classes: int) -> tuple[np.ndarray, np.ndarray]:
    """Each class's votes, and its score: the votes plus its summed decisions squeezed into (−1/3, 1/3).

    `decisions` has a row for each pair, and the results have one for each class.
    """
    votes, scores = np.zeros((2, classes, decisions.shape[1]))
    _tally(np.ascontiguousarray(decisions), votes, scores)
    return votes, scores


@compiled
def _tally(decisions: np.ndarray, votes: np.ndarray, scores: np.ndarray) -> None:
    pair = 0
    for first in range(len(votes)):
        for second in range(first + 1, len(votes)):
            for i in range(decisions.shape[1]):
                decision = decisions[pair, i]
                votes[first, i] += decision > 0
                votes[second, i] += decision <= 0
                scores[first, i] += decision
                scores[second, i] -= decision
            pair += 1
        for i in range(decisions.shape[1]):
            scores[first, i] = votes[first, i] + scores[first, i] / (3 * (abs(scores[first, i]) + 1))
