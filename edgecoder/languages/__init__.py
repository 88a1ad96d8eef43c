"""All that EdgeCoder knows about programming languages. Start with interface.py."""

# Import nothing here: `edgecoder --help` loads names.py, and must not wait for the parsers.
