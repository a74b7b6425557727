"""The LDLᵀ factorisation of sparse quasi-definite matrices: order, find the structure, factor, solve."""
