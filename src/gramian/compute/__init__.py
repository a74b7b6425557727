"""The machine: compilation, SIMD vectors, threads and the memory budget."""
