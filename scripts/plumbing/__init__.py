"""The parts of `scripts.measure_plumbing`."""
