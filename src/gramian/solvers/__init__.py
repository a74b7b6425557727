"""Solvers of canonical problems, and their certificates. They know no model."""
