"""NIST's Statistical Reference Datasets for linear regression, whose coefficients are certified."""

import re
from pathlib import Path

import numpy as np

DEGREES = {
    "Norris": 1,
    "Pontius": 2,
    "NoInt1": 1,
    "NoInt2": 1,
    "Filip": 10,
    "Longley": 1,
    **{f"Wampler{number}": 5 for number in range(1, 6)},
}


def correct_digits(kind: type, name: str, folder: Path) -> float:
    """The fewest in any coefficient, at default settings, out of the 15 that are certified."""
    lines = (folder / "nist" / f"{name}.dat").read_text().splitlines()
    certified = np.array([float(found[1]) for line in lines[:60] if (found := re.match(r"\s*B\d+\s+(\S+)", line))])
    table, intercept = np.loadtxt(lines[60:]), not name.startswith("NoInt")
    X = np.hstack([table[:, 1:] ** power for power in range(1, DEGREES[name] + 1)])
    model = kind(fit_intercept=intercept).fit(X, table[:, 0])
    found = np.append(model.intercept_, model.coef_) if intercept else model.coef_
    return float(np.clip(-np.log10(np.abs(found / certified - 1).max() + 1e-300), 0, 15))
