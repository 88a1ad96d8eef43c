"""`edgecoder usage`."""


def usage() -> None:
    """Show what this node's models did, and for whom."""
