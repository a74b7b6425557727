"""`gramian-svm-predict`."""

import sys
from pathlib import Path

from gramian.cli.libsvm.flags import exit_with_usage, number, parse_flags
from gramian.cli.output import announcing_compilation, user_errors

USAGE = """\
Usage: gramian-svm-predict [options] test_file model_file output_file
  -b 0|1  also write probabilities (0)
  -q      quiet
"""


def main(words: list[str] | None = None) -> None:
    flags, files = parse_flags(sys.argv[1:] if words is None else words, {"b": 1, "q": 0}, USAGE)
    if len(files) != 3:
        exit_with_usage(USAGE)
    with user_errors(exit_code=1):
        from gramian.cli.libsvm.predicting import predict_file

        with announcing_compilation():
            probable, (source, model, target) = bool(number("b", flags.get("b", ["0"])[0])), map(Path, files)
            predict_file(source, model, target, probable, (lambda line: None) if "q" in flags else print)
