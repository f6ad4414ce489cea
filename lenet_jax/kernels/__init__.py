"""Faster forms of convolution, pooling and activation. They change no model's meaning, so a reader can skip them.

`accelerate.py` is the way in: it traces a plain jax function, and runs it with these kernels where they fit.
"""
