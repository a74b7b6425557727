"""Fits a noisy curve with alpha and gamma chosen by leave-one-out, and draws kernel_ridge.png."""

import matplotlib.pyplot as plt
import numpy as np

from gramian import KernelRidgeCV

random = np.random.default_rng(0)
x, grid = random.uniform(-10, 10, 300), np.linspace(-10, 10, 400)
y = np.sinc(x / np.pi) + random.normal(0, 0.1, 300)
model = KernelRidgeCV().fit(x[:, None], y)

figure, axes = plt.subplots(figsize=(7, 4), layout="constrained")
axes.plot(x, y, ".", color="0.6", label="data")
axes.plot(grid, np.sinc(grid / np.pi), "--", color="black", label="truth")
axes.plot(grid, model.predict(grid[:, None]), label=f"alpha = {model.alpha_:.2g}, gamma = {model.gamma_:.2g}")
axes.legend()
figure.savefig("kernel_ridge.png")
