"""The checks that a change must pass. `keeper` runs them in order."""
