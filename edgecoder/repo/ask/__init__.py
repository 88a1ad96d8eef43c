"""`edgecoder ask`."""
