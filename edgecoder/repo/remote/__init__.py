"""Clones and pushes. This runs in the user's own process, with their git set-up, and never in a job."""
