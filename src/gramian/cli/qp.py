"""`gramian qp`."""

import csv
import io
from pathlib import Path

import numpy as np

from gramian.cli.output import announcing_compilation, print_json, print_rows, say
from gramian.io.files import as_cell, replacing, require_writable
from gramian.io.qps import NamedProgram, read_qps
from gramian.solvers.certificate import Status
from gramian.solvers.qp.explanation import explain
from gramian.solvers.qp.solve import Solution, solve_program

_SHOWN = 20

_NO_LIMIT = 1e9  # Seconds. With any limit Python runs the iteration, whose compilation one solve would never repay.


def run_qp(file: Path, output: Path | None, atol: float, rtol: float, max_time: float | None, as_json: bool) -> bool:
    """Returns whether the answer is optimal."""
    if output:
        require_writable(output, file)
    named = read_qps(file)
    with announcing_compilation():
        solution = solve_program(named.program, atol, rtol, _NO_LIMIT if max_time is None else max_time)
    certificate = solution.certificate
    summary = {
        "status": certificate.status,
        "objective": named.sense * solution.objective + named.constant,
        "primal_residual": solution.primal_residual,
        "dual_residual": solution.dual_residual,
        "gap": certificate.gap,
        "iterations": certificate.iterations,
        "seconds": round(certificate.seconds, 4),
    }
    if output:
        _write(named, solution, output)
    values = dict(zip(named.variables, solution.x.tolist(), strict=True))
    conflict = [_name_of(named, kind, row) for kind, rows in solution.conflict.items() for row in rows]
    if as_json:
        print_json(summary | {"x": values, "conflict": conflict})
    else:
        print_rows({name.replace("_", " "): value for name, value in summary.items()})
        if not output and not conflict:
            print()
            print_rows(dict(list(values.items())[:_SHOWN]))
            if len(values) > _SHOWN:
                print(f"and {len(values) - _SHOWN:,} more. For all of them, add -o solution.csv")
    if certificate.status != Status.OPTIMAL:
        say(explain(solution, lambda kind, row: _name_of(named, kind, row)))
    return certificate.status == Status.OPTIMAL


def _name_of(named: NamedProgram, kind: str, number: int) -> str:
    if kind in ("lb", "ub"):
        return f"the {'lower' if kind == 'lb' else 'upper'} bound of {named.variables[number]}"
    return f"row {named.rows[(named.rows_of_G if kind == 'G' else named.rows_of_A)[number]]}"


def _write(named: NamedProgram, solution: Solution, path: Path) -> None:
    """A multiplier is positive at an upper limit and negative at a lower one, also if the file maximises."""
    by_row = np.zeros(len(named.rows))
    np.add.at(by_row, named.rows_of_G, named.signs_of_G * solution.z)
    by_row[named.rows_of_A] = solution.y
    lines = [("variable", *line) for line in zip(named.variables, solution.x, solution.z_box, strict=True)]
    activities, limited = named.matrix @ solution.x, np.union1d(named.rows_of_G, named.rows_of_A)
    lines += [("row", named.rows[row], activities[row], by_row[row]) for row in limited]
    writer = csv.writer(text := io.StringIO(), lineterminator="\n")
    writer.writerow(["kind", "name", "value", "multiplier"])
    writer.writerows((kind, as_cell(name), float(value), float(multiplier)) for kind, name, value, multiplier in lines)
    with replacing(path) as stream:
        stream.write(text.getvalue().encode())
