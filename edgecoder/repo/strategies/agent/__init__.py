"""The built-in agent: a tool loop for models that can find their own way. Start with strategy.py."""
