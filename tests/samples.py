"""Small generated problems."""

import numpy as np


def classes(count, features=5, labels=2, noise=0.5, seed=0):
    r = np.random.default_rng(seed)
    X = r.normal(size=(count, features))
    score = np.sin(2 * X[:, 0]) + X[:, 1] + noise * r.normal(size=count)
    return X, np.searchsorted(np.quantile(score, np.arange(1, labels) / labels), score)


def values(count, features=5, seed=0):
    r = np.random.default_rng(seed)
    X = r.normal(size=(count, features))
    return X, np.sin(2 * X[:, 0]) + X[:, 1] + 0.2 * r.normal(size=count)


def for_model(model, count, **options):
    return values(count, **options) if "SVR" in type(model).__name__ else classes(count, **options)


def output(model, X):
    return model.decision_function(X) if hasattr(model, "decision_function") else model.predict(X)
