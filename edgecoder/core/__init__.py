"""Types, events, settings and errors that every package shares."""
