"""From files to a `Dataset`: readers, decoding, splits, the cache and the audit. No jax."""
