"""Frozen specs for everything a config can say, and shape inference. No jax."""
