"""Runs someone else's coding agent in the sandbox, as a `Strategy`."""
