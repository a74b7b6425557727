"""The square part of a Gram matrix that a solver is working on, held whole, cached by rows, or recomputed.

Positions count within the view's own rows.
"""

from functools import partial

import numpy as np

from gramian.compute.jit import compiled
from gramian.compute.memory import aligned, padded
from gramian.compute.simd import accumulate, filled, fma, item, lanes, load
from gramian.compute.tickets import claim, finish_and_claim
from gramian.kernels.gram import Gram
from gramian.kernels.layout import PANEL

WHOLE_UP_TO = 2048
"""So few rows are best computed all at once, by symmetry, though most will never be needed."""
CACHE_FROM_CYCLES = 3.5
"""A cheaper value is recomputed about as fast as it is written to memory and read back."""
_NARROW_TO_WHOLE = 1536
_SHARE_KEPT = 2 / 3  # A view leaves the rest of its budget to the views that it narrows to.
_RUN = 16  # Panels of columns in one piece of work: 4 KiB of each row, for the prefetcher.
_STREAMS = 8  # Rows that are read side by side.


def view_of(gram: Gram, rows: np.ndarray, precision: type, budget: float) -> "View":
    if len(rows) <= WHOLE_UP_TO:
        return WholeView(gram, rows, gram.block(rows, precision))
    costly = gram.cycles >= CACHE_FROM_CYCLES
    return CachedView(gram, rows, precision, budget) if costly else View(gram, rows, precision)


class View:
    """Recomputes every value."""

    def __init__(self, gram: Gram, rows: np.ndarray, precision: type) -> None:
        self.gram, self.rows, self.precision = gram, rows, precision

    def block(self, positions: np.ndarray) -> np.ndarray:
        return self.gram.block(self.rows[positions], self.precision)

    def product(self, weights: np.ndarray, sources: np.ndarray, targets: np.ndarray | slice) -> np.ndarray:
        return self.gram.product(weights, self.rows[sources], self.rows[targets], self.precision)

    def narrowed(self, positions: np.ndarray) -> "View":
        rows = self.rows[positions]
        if len(rows) > _NARROW_TO_WHOLE:
            return View(self.gram, rows, self.precision)
        return WholeView(self.gram, rows, self.block(positions))


class WholeView(View):
    """Holds every value, in a block of this thread's workspace. So it never asks the Gram operator for another."""

    def __init__(self, gram: Gram, rows: np.ndarray, matrix: np.ndarray, depth: int = 0) -> None:
        super().__init__(gram, rows, matrix.dtype.type)
        self._matrix, self._depth = matrix, depth

    def block(self, positions: np.ndarray) -> np.ndarray:
        if len(positions) == len(self.rows):
            return self._matrix
        out = _block_space(self.gram, f"narrowed {self._depth}", len(positions), self.precision)
        _gather(self._matrix, positions, positions, out)
        return out

    def product(self, weights: np.ndarray, sources: np.ndarray, targets: np.ndarray | slice) -> np.ndarray:
        return _combined(self.gram, self._matrix, sources, weights)[: len(self.rows)][targets]

    def narrowed(self, positions: np.ndarray) -> View:
        return WholeView(self.gram, self.rows[positions], self.block(positions), self._depth + 1)


class CachedView(View):
    """Keeps the row of each source of a product until its budget is spent.

    Nothing is evicted: a solver sweeps over its rows again and again, which defeats any order of eviction.
    """

    def __init__(self, gram: Gram, rows: np.ndarray, precision: type, budget: float) -> None:
        super().__init__(gram, rows, precision)
        self._budget, width = budget, padded(len(rows))
        capacity = min(len(rows), int(_SHARE_KEPT * budget / (width * np.dtype(precision).itemsize)))
        self._store = aligned(capacity * width, precision).reshape(capacity, width)
        self._slots, self._used = np.full(len(rows), -1), 0

    @property
    def cached_bytes(self) -> int:
        return self._store[: self._used].nbytes

    def block(self, positions: np.ndarray) -> np.ndarray:
        slots = self._slots[positions]
        missing = positions[slots < 0]
        fresh = super().block(missing)
        if len(missing) == len(positions):
            return fresh
        out = _block_space(self.gram, "assembled", len(positions), self.precision)
        _assemble(self._store, slots, positions, fresh, out)
        return out

    def product(self, weights: np.ndarray, sources: np.ndarray, targets: np.ndarray | slice) -> np.ndarray:
        admitted = sources[self._slots[sources] < 0][: len(self._store) - self._used]
        if len(admitted):
            self.gram.fill(self.rows[admitted], self.rows, self._reserve(admitted))
        slots = self._slots[sources]
        held = slots >= 0
        result = _combined(self.gram, self._store, slots[held], weights[held])[: len(self.rows)][targets]
        return result if held.all() else result + super().product(weights[~held], sources[~held], targets)

    def narrowed(self, positions: np.ndarray) -> View:
        if len(positions) <= _NARROW_TO_WHOLE:
            return super().narrowed(positions)
        child = CachedView(self.gram, self.rows[positions], self.precision, self._budget - self.cached_bytes)
        slots = self._slots[positions]
        inherited = np.flatnonzero(slots >= 0)[: len(child._store)]
        _gather(self._store, slots[inherited], positions, child._reserve(inherited))
        return child

    def _reserve(self, positions: np.ndarray) -> np.ndarray:
        start, self._used = self._used, self._used + len(positions)
        self._slots[positions] = np.arange(start, self._used)
        return self._store[start : self._used]


def _block_space(gram: Gram, name: str, count: int, precision: type) -> np.ndarray:
    return gram.team.workspace.get(name, count * padded(count), precision).reshape(count, padded(count))


def _combined(gram: Gram, store: np.ndarray, slots: np.ndarray, weights: np.ndarray) -> np.ndarray:
    sums = np.zeros(store.shape[1])
    gram.team.share(partial(_combine, store, slots, weights.astype(store.dtype), sums), len(slots) * len(sums) / 2)
    return sums


@compiled
def _combine(store: np.ndarray, slots: np.ndarray, weights: np.ndarray, sums: np.ndarray, tickets: np.ndarray) -> int:
    """sums += weights @ store[slots]."""
    width, step = store.shape[1], lanes(store, PANEL)
    pieces = (width + _RUN * step - 1) // (_RUN * step)
    piece = claim(tickets)
    while piece < pieces:
        for start in range(0, len(slots), _STREAMS):
            for column in range(piece * _RUN * step, min((piece + 1) * _RUN * step, width), step):
                total = filled(store, 0.0, PANEL)
                for j in range(start, min(start + _STREAMS, len(slots))):
                    total = fma(load(store, item(slots, j) * width + column, PANEL), item(weights, j), total)
                accumulate(sums, column, total)
        piece = finish_and_claim(tickets)
    return pieces


@compiled
def _gather(store: np.ndarray, slots: np.ndarray, columns: np.ndarray, out: np.ndarray) -> None:
    """out = store[slots][:, columns], padded with zeros."""
    for i in range(len(slots)):
        start = slots[i] * store.shape[1]
        for j in range(len(columns)):
            out[i, j] = item(store, start + item(columns, j))
        for j in range(len(columns), out.shape[1]):
            out[i, j] = 0


@compiled
def _assemble(store: np.ndarray, slots: np.ndarray, positions: np.ndarray, fresh: np.ndarray, out: np.ndarray) -> None:
    """A symmetric block from the cached rows (slots >= 0) and the `fresh` block between the others."""
    count, width, i_fresh = len(slots), out.shape[1], 0
    for i in range(count):
        for j in range(count, width):
            out[i, j] = 0
        if slots[i] >= 0:
            for j in range(count):
                out[i, j] = item(store, slots[i] * store.shape[1] + item(positions, j))
    for i in range(count):
        if slots[i] < 0:
            at = i_fresh * fresh.shape[1]
            for j in range(count):
                cached = item(slots, j) >= 0
                out[i, j] = item(out, j * width + i) if cached else item(fresh, at)
                at += not cached
            i_fresh += 1
