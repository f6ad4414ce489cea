"""The machine: devices, hosts, the program cache, and every process-wide setting and private call of jax."""
