"""Fits on a Parquet set that is larger than the process may hold, and on a Dask cluster."""

import resource
import tempfile
from pathlib import Path

import numpy as np

import gramian
from benchmarks import workloads
from benchmarks.measuring import best_of, in_child, print_header, print_row, timed

_CAP = 1.25 * 2**30  # Of the data segment, which counts all private memory: the libraries' buffers and stacks too.
_FILES, _FILE_ROWS, _FEATURES = 56, 125_000, 99
_CLUSTER_SHAPE, _WIDE_SHAPE, _CLUSTER_CHUNK = (2_000_000, 100), (1_000_000, 500), 125_000


def _models() -> dict:
    features = gramian.RandomFeatures(n_components=512, random_state=0)
    return {
        "Ridge": gramian.Ridge(),
        "KernelRidge, 512 features": gramian.KernelRidge(kernel="rbf", gamma=0.005, approximation=features),
    }


def _write(folder: Path) -> None:
    import pyarrow.parquet

    for number in range(_FILES):
        X, y = workloads.waves(np.random.default_rng(number), _FILE_ROWS, _FEATURES, 0.3)
        table = pyarrow.table({f"x{j}": column for j, column in enumerate(X.T.copy())} | {"y": y})
        (own := folder / ("quarter" if number < _FILES // 4 else "rest")).mkdir(exist_ok=True)
        pyarrow.parquet.write_table(table, own / f"{number}.parquet", 25_000, compression="none", use_dictionary=False)


def _stream(name: str, folder: Path) -> tuple[float, int, str]:
    resource.setrlimit(resource.RLIMIT_DATA, (int(_CAP), int(_CAP)))
    model = _models()[name].fit(next(folder.rglob("*.parquet")), "y")
    seconds, _ = timed(lambda: model.fit(folder, "y"))
    return seconds, 1024 * resource.getrusage(resource.RUSAGE_SELF).ru_maxrss, model.certificate_.status


def _on_cluster(workers: int) -> dict[str, float]:
    import dask.array as da
    from distributed import Client, wait

    with Client(n_workers=workers, threads_per_worker=1, host="127.0.0.1", dashboard_address=None, memory_limit=0):
        X = da.random.default_rng(0).normal(size=_CLUSTER_SHAPE, chunks=(_CLUSTER_CHUNK, -1)).persist()
        wait(y := (da.sin(2 * X[:, 0]) + X[:, 1] * X[:, 2] + X[:, 3]).persist())
        jobs = {name: lambda model=model: model.fit(X, y) for name, model in _models().items()}
        for job in jobs.values():
            job()
        times = {name: best_of(job, 5, 15.0)[0] for name, job in jobs.items()}
        times["dask.array.linalg.lstsq"], theirs = timed(lambda: da.linalg.lstsq(X, y)[0].compute())
        np.testing.assert_allclose(gramian.Ridge(0, fit_intercept=False).fit(X, y).coef_, theirs, atol=1e-9)
        wait(wide := da.random.default_rng(1).normal(size=_WIDE_SHAPE, chunks=(_CLUSTER_CHUNK // 2, -1)).persist())
        wait(targets := wide[:, 0].persist())
        return times | {"Ridge, 1,000,000 × 500": best_of(lambda: gramian.Ridge().fit(wide, targets), 5, 15.0)[0]}


def compare() -> list[str]:
    wrong = []
    with tempfile.TemporaryDirectory() as name:
        in_child(_write, folder := Path(name))
        print_header("model", "rows", "GB of Parquet", "times the cap", "fit, s", "peak resident MB")
        for model in _models():
            for part, files in ((folder / "quarter", _FILES // 4), (folder, _FILES)):
                size = sum(file.stat().st_size for file in part.rglob("*.parquet"))
                seconds, memory, status = in_child(_stream, model, part)
                print_row(
                    model,
                    f"{files * _FILE_ROWS:,}",
                    f"{size / 1e9:.1f}",
                    f"{size / _CAP:.1f}",
                    f"{seconds:.3g}",
                    f"{memory / 1e6:.0f}",
                )
                wrong += [] if status == "optimal" else [f"{model} on {files} files is {status}"]
    print_header("2,000,000 × 100 on Dask", "one worker, s", "two workers, s", "ratio")
    one, two = in_child(_on_cluster, 1), in_child(_on_cluster, 2)
    for job in one:
        print_row(job, f"{one[job]:.3g}", f"{two[job]:.3g}", f"{one[job] / two[job]:.2f}")
    return wrong
