"""Chooses the node and model for each request, and fails over to another."""
