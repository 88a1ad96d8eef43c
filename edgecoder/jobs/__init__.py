"""Keeps jobs across crashes: the ledger, the queue, receipts and statistics."""
