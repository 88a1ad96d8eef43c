"""The HTTP API that editors, the dashboard and the command line call."""
