"""The run folder, and all that is made from it: metrics, comparisons, plots and reports. No jax."""
