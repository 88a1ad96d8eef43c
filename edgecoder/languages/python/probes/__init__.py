"""Programs that run in the sandbox, under the project's own interpreter. They keep to Python 3.8."""
