"""`edgecoder review`."""
