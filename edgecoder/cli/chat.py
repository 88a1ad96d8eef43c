"""`edgecoder chat`."""


def chat() -> None:
    """Say what you want, ask how it is going, and be told when it is done."""
