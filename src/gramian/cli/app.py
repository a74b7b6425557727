"""The commands. Each imports its work only when it runs, so that `--help` is quick."""

import typer

app = typer.Typer(add_completion=False, no_args_is_help=True, pretty_exceptions_enable=False)


@app.callback()
def main() -> None:
    """Fast, certified quadratic optimisation for machine learning."""


@app.command()
def demo() -> None:
    """Train on scikit-learn's handwritten digits, and print accuracy, time and certificate."""
    from gramian.cli.demo import run_demo

    run_demo()
