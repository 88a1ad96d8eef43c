"""Applies an edit so that nothing else in the file changes. Start at `revision.py`."""
