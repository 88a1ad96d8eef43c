"""Ways to come up with a change. `base` has the interface."""
