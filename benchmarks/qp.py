"""`solve_qp` beside PIQP and Clarabel. Times include each solver's set-up, and not the conversion of its input."""

from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple
from warnings import catch_warnings

import numpy as np
import scipy.sparse as sp

import gramian
from benchmarks import programs
from benchmarks.measuring import geometric_mean, in_child, print_header, print_row, timed

_DENSE = ((1000, 0, 0), (1000, 1000, 100), (2000, 1000, 200), (3000, 1500, 300))
_TRIES, _REPEAT_FOR = 7, 0.3
_PEER_LIMIT = 20.0  # Seconds for each problem, in Clarabel. PIQP has no such option.


class Run(NamedTuple):
    seconds: float
    error: float
    status: str


def _gramian(problem: dict, tolerance: float) -> Callable[[], tuple]:
    def solve():
        found = gramian.solve_qp(**problem, atol=tolerance, rtol=0)
        return found.x, found.y, found.z, found.z_box, found.status

    return solve


def _piqp(problem: dict, tolerance: float) -> Callable[[], tuple]:
    import piqp

    sparse = sp.issparse(problem["P"])
    P, G, A = (problem[key] if sparse else np.asfortranarray(problem[key]) for key in "PGA")

    def solve():
        solver = piqp.SparseSolver() if sparse else piqp.DenseSolver()
        settings = solver.settings
        settings.eps_abs = settings.eps_duality_gap_abs = tolerance
        settings.eps_rel = settings.eps_duality_gap_rel = 0
        solver.setup(P, problem["q"], A, problem["b"], G, None, problem["h"], problem["lb"], problem["ub"])
        solved, found = solver.solve() == piqp.PIQP_SOLVED, solver.result
        return found.x.copy(), found.y.copy(), found.z_u.copy(), found.z_bu - found.z_bl, "optimal" if solved else ""

    return solve


def _clarabel(problem: dict, tolerance: float) -> Callable[[], tuple]:
    import clarabel

    P, q, G, h, A, b, lb, ub = (problem[key] for key in ("P", "q", "G", "h", "A", "b", "lb", "ub"))
    unit, below, above = sp.identity(len(q), format="csr"), np.isfinite(lb), np.isfinite(ub)
    box, P = sp.vstack([-unit[below], unit[above]]), sp.triu(P, format="csc")
    rows, limits = sp.vstack([A, G, box], format="csc"), np.concatenate([b, h, -lb[below], ub[above]])
    settings = clarabel.DefaultSettings()
    settings.verbose, settings.time_limit = False, _PEER_LIMIT
    settings.tol_gap_abs, settings.tol_gap_rel, settings.tol_feas = (
        tolerance,
        0,
        tolerance / 100,
    )  # The last is relative.

    def solve():
        cones = [clarabel.ZeroConeT(len(b)), clarabel.NonnegativeConeT(len(limits) - len(b))]
        found = clarabel.DefaultSolver(P, q, rows, limits, cones, settings).solve()
        y, z, of_box = np.split(np.array(found.z), [len(b), len(b) + len(h)])
        return np.array(found.x), y, z, of_box @ box, "optimal" if str(found.status) == "Solved" else ""

    return solve


_CONTENDERS = {"gramian": _gramian, "PIQP": _piqp, "Clarabel": _clarabel}


def _run(contender: str, problem: dict, tolerance: float, repeat_for: float = _REPEAT_FOR) -> Run:
    solve, times = _CONTENDERS[contender](problem, tolerance), []
    with catch_warnings(action="ignore"):
        while len(times) < _TRIES and sum(times) < repeat_for:
            seconds, (*answer, status) = timed(solve)
            times.append(seconds)
        return Run(min(times), programs.kkt_error(problem, *answer), status)


def _run_collection(contender: str, folder: Path, tolerance: float) -> list[Run]:
    problems = [programs.load(name, folder)[0] for name in programs.collection(folder)]
    for problem in problems if contender == "gramian" else []:  # Compiles every path, or loads it.
        _run(contender, problem, 1e-3, 1e-9)
    return [_run(contender, problem, tolerance) for problem in problems]


def compare_collection(folder: Path, tolerance: float) -> list[str]:
    """Where PIQP solves a problem and we do not, we are charged twice its time."""
    names, wrong = programs.collection(folder), []
    print_header("tolerance", "solver", "solved", "called optimal but not", "total, s", "geometric mean, ms", "ratios")
    runs = {contender: in_child(_run_collection, contender, folder, tolerance) for contender in _CONTENDERS}
    seconds = {contender: np.array([run.seconds for run in found]) for contender, found in runs.items()}
    solved = {contender: np.array([run.error <= tolerance for run in found]) for contender, found in runs.items()}
    solved["gramian"] &= [run.status == "optimal" for run in runs["gramian"]]
    charged = np.maximum(seconds["gramian"], 2 * seconds["PIQP"])
    ours = seconds["gramian"] = np.where(solved["PIQP"] & ~solved["gramian"], charged, seconds["gramian"])
    for contender, times in seconds.items():
        false = sum(run.status == "optimal" and not run.error <= tolerance for run in runs[contender])
        cells = (solved[contender].sum(), false, f"{times.sum():.1f}", f"{1000 * geometric_mean(times):.2f}")
        ratios = f"{times.sum() / ours.sum():.1f}, {geometric_mean(times / ours):.2f}"
        print_row(f"{tolerance:g}", contender, *cells, ratios)
    for name, run in zip(names, runs["gramian"], strict=True):
        if run.status in ("infeasible", "unbounded") or (run.status == "optimal" and not run.error <= tolerance):
            wrong.append(f"{name} at {tolerance:g}: {run.status}, with an error of {run.error:.1e}")
    return wrong


def _run_dense(contender: str, shape: tuple[int, int, int]) -> Run:
    _run(contender, programs.dense(500, 100, 10), 1e-6)
    return _run(contender, programs.dense(*shape), 1e-6, 3.0)


def compare_dense() -> list[str]:
    print_header("variables", "inequalities", "equalities", "solve, s", "PIQP, dense", "ratio", "errors")
    wrong = []
    for shape in _DENSE:
        ours, theirs = (in_child(_run_dense, contender, shape) for contender in ("gramian", "PIQP"))
        times = (f"{ours.seconds:.3g}", f"{theirs.seconds:.3g}", f"{theirs.seconds / ours.seconds:.1f}")
        print_row(*shape, *times, f"{ours.error:.0e}, {theirs.error:.0e}")
        wrong += [] if ours.error <= 1e-6 else [f"dense {shape}: the error is {ours.error:.1e}"]
    return wrong
