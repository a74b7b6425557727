"""The scikit-learn estimators: they validate, call `fitting` and expose attributes."""
