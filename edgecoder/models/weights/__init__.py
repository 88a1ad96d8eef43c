"""Downloads, converts and reads the model files that the embedded engine runs."""
