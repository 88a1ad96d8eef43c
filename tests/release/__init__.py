"""What the first release promised. Additions pass; a removal, a renaming or a new meaning fails."""
