"""Kernel functions and the Gram operator, through which the dual solvers see data."""
