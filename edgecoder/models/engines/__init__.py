"""One adapter for each kind of model server. `base` has the interface."""
