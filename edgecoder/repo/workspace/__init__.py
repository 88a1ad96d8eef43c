"""The private copy of a repository: git, its files, and running commands on it."""
