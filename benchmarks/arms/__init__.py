"""The benchmarks for several arms and several outcomes."""
