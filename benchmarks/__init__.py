"""Times lenet_jax, through its real command, beside PyTorch and Keras."""
