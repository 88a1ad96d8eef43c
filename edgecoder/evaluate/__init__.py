"""Scoring a task set. A node answers (`bench`); the command alone holds the hidden tests (`scoring`)."""
