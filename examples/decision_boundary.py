"""Tunes a classifier, and draws its probabilities and support vectors to decision_boundary.png."""

import matplotlib.pyplot as plt
import numpy as np
from sklearn.datasets import make_moons

from gramian import SVC, KernelSearchCV

X, y = make_moons(600, noise=0.25, random_state=0)
model = KernelSearchCV(SVC(probability=True)).fit(X, y).best_estimator_
across, up = np.meshgrid(np.linspace(-2, 3, 200), np.linspace(-1.5, 2, 200))
chances = model.predict_proba(np.c_[across.ravel(), up.ravel()])[:, 1].reshape(across.shape)

figure, axes = plt.subplots(figsize=(7, 4.2), layout="constrained")
figure.colorbar(axes.contourf(across, up, chances, 10, cmap="RdBu", alpha=0.5), label="probability of blue")
axes.scatter(*X.T, c=np.where(y, "#2166ac", "#b2182b"), s=8)
axes.scatter(*model.support_vectors_.T, s=36, facecolors="none", edgecolors="black", linewidths=0.5)
axes.set_title(f"C = {model.C:g}, gamma = {model.gamma:g}; support vectors are ringed")
figure.savefig("decision_boundary.png")
