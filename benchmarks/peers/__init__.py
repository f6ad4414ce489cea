"""The peers. They run in an environment of their own, and never import lenet_jax."""
