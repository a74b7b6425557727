"""Times Gramian beside its peers and checks every answer. Exits with an error if one of ours is wrong."""

import argparse
import os
import sys
from pathlib import Path

from benchmarks import workloads
from benchmarks.measuring import describe_machine, in_child

SUITES = ("svm", "latency", "linear", "kernel-ridge", "search", "scale")


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument("suite", nargs="?", choices=SUITES, help="default: all of them")
    parser.add_argument("--data", type=Path, help="a folder with sets/NAME.npz; without it, data is generated")
    parser.add_argument(
        "--sets", nargs="+", choices=workloads.ALL, metavar="NAME", help="only these sets, in the svm suite"
    )
    options = parser.parse_args()
    names = options.sets or list(workloads.REAL if options.data else workloads.GENERATED)
    for name in set(names) & set(workloads.REAL):
        if not (options.data and (options.data / "sets" / f"{name}.npz").is_file()):
            parser.error(f"{name} needs --data FOLDER, where FOLDER/sets/{name}.npz exists")
    for variable in ("OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE"):  # They would slow the peers. All timing is in children.
        os.environ.pop(variable, None)

    from benchmarks import kernel_ridge, latency, linear, svm

    print(describe_machine())
    wrong = []
    if options.suite in (None, "svm"):
        wrong += svm.compare(names, options.data, with_peers=True)
    if options.suite in (None, "latency"):
        in_child(latency.report)
    if options.suite in (None, "linear"):
        wrong += linear.compare(options.data)
    if options.suite in (None, "kernel-ridge"):
        wrong += kernel_ridge.compare(workloads.REAL_RIDGE if options.data else workloads.GENERATED_RIDGE, options.data)
    if options.suite in (None, "search"):
        wrong += kernel_ridge.compare_searches("cal_housing" if options.data else "surface", options.data)
    if options.suite in (None, "scale"):
        wrong += kernel_ridge.compare(workloads.LARGE_RIDGE, None)
        wrong += svm.compare(list(workloads.LARGE), None, with_peers=False)
    sys.exit("\n".join(wrong) or None)


if __name__ == "__main__":
    main()
