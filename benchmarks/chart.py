"""`python -m benchmarks.chart` draws the README's chart from the table in docs/benchmarks.md."""

import re
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
from matplotlib.ticker import FormatStrFormatter

DOCS = Path(__file__).parents[1] / "docs"


def draw() -> None:
    table = re.search(
        r"\| set \| fit, s \| scikit-learn.*?\n.*?\n(.*?)\| geometric", (DOCS / "benchmarks.md").read_text(), re.S
    )
    rows = sorted((line.split("|")[1:5] for line in table[1].splitlines()), key=lambda row: float(row[1]))
    ours, reference, fastest = np.array([row[1:] for row in rows], float).T
    figure, axes = plt.subplots(figsize=(7.5, 4.2), layout="constrained")
    names = [row[0].strip() for row in rows]
    axes.hlines(names, ours, reference, color="0.85", zorder=0)
    axes.scatter(ours, names, color="C0", label="Gramian")
    axes.scatter(fastest, names, color="C1", marker="D", s=22, label="fastest peer")
    axes.scatter(reference, names, color="0.3", marker="|", s=90, label="scikit-learn")
    axes.set(xscale="log", xlabel="seconds to fit a kernel SVM on two cores")
    axes.xaxis.set_major_formatter(FormatStrFormatter("%g"))
    axes.spines[["top", "right"]].set_visible(False)
    axes.legend(loc="upper left", frameon=False)
    figure.savefig(DOCS / "speed.png", dpi=100)


if __name__ == "__main__":
    draw()
