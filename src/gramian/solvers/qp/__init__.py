"""Convex quadratic programs, by a primal-dual interior-point method."""
