"""Solves a portfolio of 1,000 made-up assets for a range of appetites for risk, and draws efficient_frontier.png."""

import matplotlib.pyplot as plt
import numpy as np

from gramian import DiagonalPlusLowRank, solve_qp

random = np.random.default_rng(0)
factors, own_risk = random.normal(0.03, 0.04, (1000, 10)), random.uniform(0.01, 0.1, 1000)
returns, covariance = random.normal(0.05, 0.02, 1000), DiagonalPlusLowRank(own_risk, factors)
portfolios = [
    solve_qp(covariance, -appetite * returns, A=np.ones(1000), b=1, lb=0).x for appetite in np.geomspace(0.003, 3, 15)
]

figure, axes = plt.subplots(figsize=(6, 4), layout="constrained")
axes.plot([100 * np.sqrt(x @ (covariance @ x)) for x in portfolios], [100 * returns @ x for x in portfolios], "o-")
axes.set(xlabel="standard deviation, %", ylabel="expected return, %", title="The efficient frontier")
figure.savefig("efficient_frontier.png")
