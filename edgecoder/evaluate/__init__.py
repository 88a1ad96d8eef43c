"""Scores a task set. A node answers each task (`runner`), and only the command holds the hidden tests (`run`)."""
