"""The fixed workflow: our code chooses a place, and the model rewrites it."""
