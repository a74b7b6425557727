"""What a fit tells its user: a progress bar while it runs, and a warning or an error if it is not optimal."""

import threading
import warnings
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar

from sklearn.exceptions import ConvergenceWarning

from gramian.solvers.certificate import Certificate, Status

TRACE: ContextVar[list[tuple[int, float, float]] | None] = ContextVar("trace", default=None)
"""If set, it becomes the `Control.trace` of SVM fits."""
_CAUSES = {
    Status.TIME_LIMIT: "it reached max_time. Raise max_time, or loosen tol",
    Status.ITERATION_LIMIT: "it reached max_iter. Raise max_iter, or remove the limit",
    Status.STALLED: "the solver stalled, because the problem is too ill-conditioned for this tol in float64. {remedy}",
}


def report_status(name: str, certificate: Certificate, remedy: str, depth: int = 4) -> None:
    if certificate.status == Status.UNBOUNDED:
        raise ValueError(
            f"{name} with C=inf allows no training error, but this kernel cannot separate or fit the data within "
            "the precision of float64. Use a finite C."
        )
    if certificate.status != Status.OPTIMAL:
        warnings.warn(
            f"{name} is not optimal: {_CAUSES[certificate.status].format(remedy=remedy)}. {certificate.shortfall}",
            ConvergenceWarning,
            stacklevel=depth,
        )


@contextmanager
def progress_bar(name: str, problems: int) -> Iterator[Callable[[int, float], None]]:
    """Draw a bar on standard error. Yields a function that takes a problem's number and its share done."""
    from rich.console import Console
    from rich.progress import BarColumn, Progress, TaskProgressColumn, TimeElapsedColumn

    shares, lock = [0.0] * problems, threading.Lock()
    columns = (name, BarColumn(), TaskProgressColumn(), TimeElapsedColumn())
    with Progress(*columns, console=Console(stderr=True), redirect_stdout=False, redirect_stderr=False) as bar:
        task = bar.add_task(name, total=problems)

        def advance(problem: int, share: float) -> None:
            with lock:
                bar.advance(task, max(0.0, share - shares[problem]))
                shares[problem] = max(share, shares[problem])

        yield advance
        bar.update(task, completed=problems)


@contextmanager
def traced() -> Iterator[list[list[float]]]:
    """Yields a list that, afterwards, holds the seconds and violations of the SVM problem that took the most rounds."""
    rounds: list[tuple[int, float, float]] = []
    longest: list[list[float]] = []
    token = TRACE.set(rounds)
    try:
        yield longest
    finally:
        TRACE.reset(token)
    if rounds:
        part = Counter(each[0] for each in rounds).most_common(1)[0][0]
        own = [each[1:] for each in rounds if each[0] == part]
        longest += [[seconds - own[0][0], violation] for seconds, violation in own[:: -1 - len(own) // 500][::-1]]
