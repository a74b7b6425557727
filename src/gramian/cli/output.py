"""How commands speak: results on standard output; notes, warnings and errors on standard error."""

import gc
import json
import math
import os
import sys
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

_OBJECTS_BETWEEN_COLLECTIONS = 200_000  # At the usual rate, garbage collection takes an eighth of a compilation.


def say(message: str) -> None:
    print(_printable(message), file=sys.stderr, flush=True)


def print_rows(rows: dict[str, Any]) -> None:
    width = max(map(len, rows), default=0)
    for name, value in rows.items():
        print(_printable(f"{name:<{width}}  {value:{'.10g' if isinstance(value, float) else ''}}"))


def print_json(record: dict[str, Any]) -> None:
    """NaN and infinity, which JSON lacks, become null."""

    def plain(value: Any) -> Any:
        value = value.tolist() if hasattr(value, "tolist") else value
        if isinstance(value, dict):
            return {str(name): plain(each) for name, each in value.items()}
        if isinstance(value, (list, tuple)):
            return [plain(each) for each in value]
        return None if isinstance(value, float) and not math.isfinite(value) else value

    print(json.dumps(plain(record), default=str))


@contextmanager
def user_errors(exit_code: int = 2) -> Iterator[None]:
    """Turn what a user can mend into one line and an exit code."""
    with warnings.catch_warnings():
        warnings.showwarning = lambda message, *_, **__: say(f"Warning: {message}")
        try:
            yield
        except BrokenPipeError:  # The reader has had enough, as `head` does.
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
            sys.exit(141)
        except (ValueError, ImportError, OSError, MemoryError) as error:
            say(f"Error: {_described(error)}")
            sys.exit(exit_code)
        except KeyboardInterrupt:
            say("Interrupted. No file was changed.")
            sys.exit(130)


def _described(error: Exception) -> str:
    if isinstance(error, OSError) and error.filename:
        return f"{error.filename}: {error.strerror}."
    return f"There is not enough memory. {error}" if isinstance(error, MemoryError) else str(error)


def _printable(text: str) -> str:
    """Control characters from a file would otherwise command the terminal."""
    return "".join(each if each.isprintable() or each == "\n" else repr(each)[1:-1] for each in text)


@contextmanager
def announcing_compilation() -> Iterator[None]:
    """Say so, once, if any code has to be compiled."""
    from numba.core import event

    class Announcer(event.Listener):
        said = False

        def on_start(self, _: Any) -> None:
            if not Announcer.said:
                Announcer.said = True
                say("Compiling for this processor. That takes some seconds, and later runs skip it.")

        def on_end(self, _: Any) -> None:
            pass

    thresholds = gc.get_threshold()
    gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
    try:
        with event.install_listener("numba:compile", Announcer()):
            yield
    finally:
        gc.set_threshold(*thresholds)
