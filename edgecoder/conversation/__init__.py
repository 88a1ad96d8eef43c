"""The conversation that the terminal and the dashboard share, and the notifications that go to it."""
