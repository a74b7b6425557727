"""The commands. Each imports its work only when it runs, so that `--help` is quick."""

from pathlib import Path
from typing import Annotated, Any, Literal

import typer

from gramian.cli.output import user_errors

app = typer.Typer(add_completion=False, no_args_is_help=True, pretty_exceptions_enable=False)


_READING, _MODEL = "Reading the file", "The model"
File = Annotated[Path, typer.Argument(help="CSV, TSV, Parquet, xlsx or LIBSVM text. It may be compressed.")]
Model = Annotated[Path, typer.Argument(help="A model that `gramian fit` wrote.")]
AsJson = Annotated[bool, typer.Option("--json", help="Print the result as JSON.")]
Header = Annotated[bool | None, typer.Option(help="Whether the first row holds names.", rich_help_panel=_READING)]
Sheet = Annotated[str | None, typer.Option(help="A workbook's sheet.", rich_help_panel=_READING)]
Decimal = Annotated[Literal["point", "comma"] | None, typer.Option(help="The decimal mark.", rich_help_panel=_READING)]
Dates = Annotated[
    Literal["day-first", "month-first"] | None, typer.Option(help="The order in dates.", rich_help_panel=_READING)
]


def _of_model(*names: str, help: str) -> Any:
    return typer.Option(*names, help=help, rich_help_panel=_MODEL)


@app.callback()
def main() -> None:
    """Fast, certified quadratic optimisation for machine learning."""


@app.command()
def fit(
    file: File,
    output: Annotated[Path, typer.Option("--output", "-o", help="Where to save the model.")],
    target: Annotated[
        str | None, typer.Option("--target", "-t", help="The column to predict: a name, or a number from 1.")
    ] = None,
    task: Annotated[Literal["auto", "classification", "regression"], _of_model(help="What the target is.")] = "auto",
    model: Annotated[
        Literal["auto", "svm", "nu-svm", "kernel-ridge", "ridge", "least-squares", "one-class"],
        _of_model(help="auto is svm, or kernel-ridge for a stream."),
    ] = "auto",
    kernel: Annotated[str | None, _of_model(help="rbf, linear, poly, sigmoid, laplacian or matern.")] = None,
    settings: Annotated[
        list[str] | None,
        _of_model("--set", help="Any parameter, as C=10. With several values, as C=1,10, they are searched."),
    ] = None,
    probability: Annotated[bool, _of_model("--probability", help="Calibrate a classifier's probabilities.")] = False,
    approximation: Annotated[
        Literal["auto", "none", "nystroem", "random"], _of_model(help="auto approximates only large tables.")
    ] = "auto",
    components: Annotated[int, _of_model(help="The approximation's width.")] = 1024,
    tune: Annotated[bool, _of_model(help="Search gamma, and C, nu or alpha, unless they are set.")] = True,
    scoring: Annotated[str | None, _of_model(help="What to tune for, by scikit-learn's name.")] = None,
    test_size: Annotated[float, typer.Option(help="The share of the rows to hold out for the score.")] = 0.2,
    ignore: Annotated[list[str] | None, typer.Option(help="A column to leave out.", rich_help_panel=_READING)] = None,
    categorical: Annotated[
        list[str] | None, typer.Option(help="A column of categories.", rich_help_panel=_READING)
    ] = None,
    case: Annotated[
        Literal["ignore", "keep"] | None, typer.Option(help="Of class labels.", rich_help_panel=_READING)
    ] = None,
    header: Header = None,
    sheet: Sheet = None,
    decimal: Decimal = None,
    dates: Dates = None,
    scheduler: Annotated[
        str | None, typer.Option(help="A Dask scheduler's address. FILE is then Parquet, or a folder of it.")
    ] = None,
    stream: Annotated[
        bool | None, typer.Option(help="Never load the whole file. The default is for large ones.")
    ] = None,
    device: Annotated[str | None, typer.Option(help="cuda, for a GPU.")] = None,
    seed: Annotated[int, typer.Option(help="For the folds and the approximation.")] = 0,
    jobs: Annotated[int | None, typer.Option(help="Threads. The default is all cores.")] = None,
    as_json: AsJson = False,
) -> None:
    """Prepare a table, tune a model, score it on held-out rows, and save it."""
    with user_errors():
        from gramian.cli.tables import run_fit

        settings = [*(settings or []), *[f"kernel={kernel}"] * bool(kernel), *["probability=true"] * probability]
        settings += [f"device={device}"] * bool(device)
        options: dict[str, Any] = {"task": task, "model": model, "approximation": approximation}
        options |= {"n_components": components, "scheduler": scheduler, "stream": stream}
        options |= {"tune": tune, "scoring": scoring, "test_size": test_size, "random_state": seed, "n_jobs": jobs}
        options |= {"ignore": ignore or [], "categorical": categorical or [], "case": case}
        options |= {"header": header, "sheet": sheet, "decimal": decimal, "dates": dates}
        run_fit(file, target, output, settings, as_json, **options)


@app.command()
def predict(
    model: Model,
    file: File,
    output: Annotated[
        Path | None, typer.Option("--output", "-o", help="CSV, TSV, Parquet or xlsx. The default prints CSV.")
    ] = None,
    keep: Annotated[list[str] | None, typer.Option(help="A column to copy to the output.")] = None,
    header: Header = None,
    sheet: Sheet = None,
    decimal: Decimal = None,
    dates: Dates = None,
    as_json: AsJson = False,
) -> None:
    """Predict every row of a file, in order, and score the predictions if the file has the target."""
    with user_errors():
        from gramian.cli.tables import run_predict

        run_predict(model, file, output, keep or [], as_json, header=header, sheet=sheet, decimal=decimal, dates=dates)


@app.command()
def verify(
    model: Model,
    file: File,
    header: Header = None,
    sheet: Sheet = None,
    decimal: Decimal = None,
    dates: Dates = None,
    as_json: AsJson = False,
) -> None:
    """Recompute a model's certificate from its training file. The exit code is 1 unless it is optimal."""
    with user_errors():
        from gramian.cli.tables import run_verify

        optimal = run_verify(model, file, as_json, header=header, sheet=sheet, decimal=decimal, dates=dates)
    raise typer.Exit(0 if optimal else 1)


@app.command()
def report(
    model: Model,
    file: Annotated[Path | None, typer.Argument(help="Rows to score, in place of those that were held out.")] = None,
    output: Annotated[
        Path | None, typer.Option("--output", "-o", help="The default is MODEL with the ending .html.")
    ] = None,
    header: Header = None,
    sheet: Sheet = None,
    decimal: Decimal = None,
    dates: Dates = None,
) -> None:
    """Write one HTML page with the scores, the errors, the search and the convergence."""
    with user_errors():
        from gramian.cli.tables import run_report

        run_report(model, file, output, header=header, sheet=sheet, decimal=decimal, dates=dates)


@app.command()
def gpu(
    device: Annotated[str, typer.Option(help="cuda or cuda:N; or torch, for PyTorch on the processor.")] = "cuda",
    rows: Annotated[int, typer.Option(min=100, help="Of the generated data.")] = 100_000,
) -> None:
    """Check the GPU path against the processor's, and time both. The exit code is 1 if they disagree."""
    with user_errors():
        from gramian.cli.gpu_check import run_gpu_check

        sound = run_gpu_check(device, rows)
    raise typer.Exit(0 if sound else 1)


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
    as_json: AsJson = False,
) -> None:
    """Solve a convex quadratic or linear program. The exit code is 1 unless the answer is optimal."""
    with user_errors():
        from gramian.cli.qp import run_qp

        optimal = run_qp(file, output, atol, rtol, max_time, as_json)
    raise typer.Exit(0 if optimal else 1)
