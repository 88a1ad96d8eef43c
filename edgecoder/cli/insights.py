"""`edgecoder insights`."""


def insights() -> None:
    """Show what the ledger has to tell, and what to do about it."""
