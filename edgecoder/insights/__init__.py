"""Finds in the ledger what a user would want to know, with its evidence and something to do about it."""
