"""Finds the places in a repository that a goal is about."""
