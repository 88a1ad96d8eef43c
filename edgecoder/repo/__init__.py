"""Work on a git repository: fix, review and ask."""
