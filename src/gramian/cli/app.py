"""The commands. Each imports its work only when it runs, so that `--help` is quick."""

from pathlib import Path
from typing import Annotated

import typer

from gramian.cli.output import user_errors

app = typer.Typer(add_completion=False, no_args_is_help=True, pretty_exceptions_enable=False)


@app.callback()
def main() -> None:
    """Fast, certified quadratic optimisation for machine learning."""


@app.command()
def demo() -> None:
    """Train on scikit-learn's handwritten digits, and print accuracy, time and certificate."""
    from gramian.cli.demo import run_demo

    run_demo()


@app.command()
def qp(
    file: Annotated[Path, typer.Argument(help="A QPS or MPS file, in fixed or free form. It may be compressed.")],
    output: Annotated[Path | None, typer.Option("--output", "-o", help="A CSV file for the solution.")] = None,
    atol: Annotated[float, typer.Option(help="The residual allowed in each row and in the gap.")] = 1e-8,
    rtol: Annotated[float, typer.Option(help="What is allowed beyond that, relative to the row's terms.")] = 1e-9,
    max_time: Annotated[float | None, typer.Option(help="Seconds after which to stop.")] = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print the result as JSON.")] = False,
) -> None:
    """Solve a convex quadratic or linear program. The exit code is 1 unless the answer is optimal."""
    with user_errors():
        from gramian.cli.qp import run_qp

        optimal = run_qp(file, output, atol, rtol, max_time, as_json)
    raise typer.Exit(0 if optimal else 1)
