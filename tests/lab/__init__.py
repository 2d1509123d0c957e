"""The sealed network that tests and benchmarks run in. `enter` makes it; these modules fill it."""
