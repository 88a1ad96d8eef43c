"""The checks that a change to a repository must pass. `runner` lists them, and runs them in order."""
