"""A preconditioner for kernel ridge: K ≈ FᵀF by a randomly pivoted partial Cholesky factorisation."""

import math
from functools import partial
from typing import NamedTuple

import numpy as np
from scipy.linalg import lapack
from scipy.linalg.blas import dtrsv

from gramian.compute.jit import compiled
from gramian.compute.memory import aligned, padded
from gramian.compute.simd import REGISTER, filled, fma, item, lane_sum, lanes, load, load_doubles, store
from gramian.compute.tickets import claim, finish_and_claim
from gramian.kernels.gram import Gram
from gramian.solvers.cholesky import cholesky

_BLOCK = 128  # Pivots drawn at once.
_COLUMNS = 1024  # Columns of F that a thread takes at once.
_RUNS = 4
_PIVOT_FLOOR = 300  # Roundoffs of the diagonal, below which a pivot is mostly noise.
_RANK_CYCLES = 0.11  # For each column and each square of the rank: to make F, and to multiply it by itself.
_FACTOR_CYCLES = 0.03  # For each cube of the rank, and each α that needs all of it.
_ENOUGH = 0.5  # An α needs no more rows once the eigenvalues that are left are below this share of it.
_STEPS_PER_ROOT = 1.5  # Steps worth saving, for each unit of √(1 + largest eigenvalue left / α). Timed on real sets.
_SPAN = 4 * REGISTER


class _Stage(NamedTuple):
    """F after one more block of pivots."""

    rank: int
    eigenvalue: float
    """The largest weight of a new row, which is near the largest eigenvalue that is left."""
    remainder: float
    """About the mean of the diagonal that is left."""


class LowRank:
    """Grows F until it has cost as much as the conjugate gradient steps that are still expected."""

    def __init__(
        self,
        gram: Gram,
        rows: np.ndarray,
        weights: np.ndarray,
        alphas: np.ndarray,
        step_cycles: float,
        budget: float,
        precision: type,
    ) -> None:
        self._gram, self._rows, self._weights = gram, rows, weights
        count, width = len(rows), padded(len(rows))
        most = max(_BLOCK, min(count, int(budget / (width * np.dtype(precision).itemsize))))
        self._F, self.rank = aligned(most * width, precision).reshape(most, width), 0
        self._chunks = [slice(start, min(start + _COLUMNS, count)) for start in range(0, count, _COLUMNS)]
        self._left = np.ones(count) * np.square(gram.magnitudes(rows))
        self._floor = _PIVOT_FLOOR * float(np.finfo(precision).eps) * float(self._left.mean())
        self._factors: dict[float, tuple[np.ndarray, float]] = {}
        self._stages: list[_Stage] = []
        random, alphas = np.random.default_rng(0), np.unique(alphas)
        while self.rank + _BLOCK <= most:
            chances = self._left * weights
            stage = self._extend(np.unique(random.choice(count, _BLOCK, p=chances / chances.sum())))
            self._stages.append(stage)
            unmet = np.count_nonzero(stage.eigenvalue >= _ENOUGH * alphas)
            cycles = self.rank**2 * (_RANK_CYCLES * count + _FACTOR_CYCLES * unmet * self.rank)
            if not unmet or cycles > _STEPS_PER_ROOT * math.sqrt(1 + stage.eigenvalue / alphas[0]) * step_cycles:
                break
        self._F = self._F[: self.rank]
        runs = [self._chunks[run::_RUNS] for run in range(_RUNS)]
        self._inner = np.sum(gram.team.map(self._inner_products, runs), axis=0)

    def solve(self, residuals: np.ndarray, alphas: np.ndarray) -> np.ndarray:
        """(FᵀF + α/W)⁻¹ r for each row r and its α, raised by the diagonal that F misses. Its sums are float64."""
        weighted, team = np.zeros((len(residuals), self._F.shape[1])), self._gram.team
        weighted[:, : len(self._rows)] = residuals * self._weights
        inner, shifts = np.empty((len(residuals), self.rank)), np.empty(len(residuals))
        cycles = self._F.size * len(residuals)
        team.share(partial(_times, self._F, weighted, inner), cycles)
        for k, line in enumerate(inner):
            factor, shifts[k] = self._factor(float(alphas[k]))
            line[len(factor) :] = 0
            if len(factor):
                line[: len(factor)] = dtrsv(factor, dtrsv(factor, line[: len(factor)], trans=1))
        outer = np.zeros_like(weighted)
        team.share(partial(_transposed_times, self._F, inner, outer), cycles)
        return (residuals - outer[:, : len(self._rows)]) * self._weights / shifts[:, None]

    def _factor(self, alpha: float) -> tuple[np.ndarray, float]:
        """The Cholesky factor of F W Fᵀ + shift, over only as many rows of F as this α needs, and the shift."""
        if alpha not in self._factors:
            stage = next((each for each in self._stages if each.eigenvalue < _ENOUGH * alpha), self._stages[-1])
            matrix, shift = self._inner[: stage.rank, : stage.rank].copy(), alpha + stage.remainder
            matrix.flat[:: stage.rank + 1] += shift
            self._factors[alpha] = cholesky(matrix, overwrite=True)[0] if stage.rank else matrix, shift
        return self._factors[alpha]

    def _extend(self, pivots: np.ndarray) -> _Stage:
        known, rank = self._F[: self.rank], self.rank
        along = np.array(known[:, pivots].T, float)
        corner = self._gram.block(self._rows[pivots], np.float64)[:, : len(pivots)] - along @ along.T
        remainder = max(float((corner.diagonal() * self._weights[pivots]).mean()), self._floor) / 2
        factor, order, kept, _ = lapack.dpstrf(corner, self._floor, lower=True)
        if kept == 0 or corner.diagonal().max() <= self._floor:
            return _Stage(rank, 0.0, remainder)
        order = order[:kept] - 1
        inverse = np.tril(lapack.dtrtri(factor[:kept, :kept], lower=True)[0]).astype(known.dtype)
        new, along = self._F[rank : rank + kept], along[order].astype(known.dtype)
        self._gram.fill(self._rows[pivots[order]], self._rows, new)

        def eliminate(chunk: slice) -> np.ndarray:
            new[:, chunk] = block = inverse @ (new[:, chunk] - along @ known[:, chunk])
            np.square(block, out=block)
            self._left[chunk] = np.maximum(self._left[chunk] - block.sum(axis=0), self._floor / 100)
            return block @ self._weights[chunk].astype(block.dtype)

        self.rank += kept
        return _Stage(self.rank, float(np.sum(self._gram.team.map(eliminate, self._chunks), axis=0).max()), remainder)

    def _inner_products(self, chunks: list[slice]) -> np.ndarray:
        total = np.zeros((self.rank, self.rank))
        for chunk in chunks:
            self._gram.team.check()
            part = self._F[:, chunk] * np.sqrt(self._weights[chunk])
            total += part @ part.T
        return total


@compiled
def _times(F: np.ndarray, vectors: np.ndarray, out: np.ndarray, tickets: np.ndarray) -> int:
    """out = vectors @ Fᵀ"""
    width, pieces, piece = F.shape[1], (len(F) + 7) // 8, claim(tickets)
    while piece < pieces:
        for side in range(len(vectors)):
            for i in range(8 * piece, min(8 * piece + 8, len(F))):
                total = filled(out, 0.0, _SPAN)
                for j in range(0, width, lanes(out, _SPAN)):
                    total = fma(
                        load_doubles(F, i * width + j, out, _SPAN), load(vectors, side * width + j, _SPAN), total
                    )
                out[side, i] = lane_sum(total)
        piece = finish_and_claim(tickets)
    return pieces


@compiled
def _transposed_times(F: np.ndarray, vectors: np.ndarray, out: np.ndarray, tickets: np.ndarray) -> int:
    """out += vectors @ F"""
    width, pieces, piece = F.shape[1], (F.shape[1] + _COLUMNS - 1) // _COLUMNS, claim(tickets)
    while piece < pieces:
        for top in range(0, len(F), 8):
            for side in range(len(vectors)):
                for j in range(piece * _COLUMNS, min((piece + 1) * _COLUMNS, width), lanes(out, _SPAN)):
                    total = load(out, side * width + j, _SPAN)
                    for i in range(top, min(top + 8, len(F))):
                        total = fma(load_doubles(F, i * width + j, out, _SPAN), item(vectors, side * len(F) + i), total)
                    store(out, side * width + j, total)
        piece = finish_and_claim(tickets)
    return pieces
