"""Each model as a translation to a canonical problem, and the plain record of its fit."""
