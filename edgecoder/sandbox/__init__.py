"""Runs programs in isolation. It knows no language: it is handed an `Interpreter`."""
