"""Explicit features whose inner products approximate a kernel."""
