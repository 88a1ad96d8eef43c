"""The peer protocol: messages, signatures, TLS, and both ends of a call."""
