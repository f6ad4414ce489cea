"""Models, which are Flax modules: the bundled layers, and the one way to measure, start and run any model."""
