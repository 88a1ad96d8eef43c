"""Solves one task: prompts, attempts, verification and escalation."""
