"""This node's models, the engines that run them, and the metered way to ask any model."""
