# Images and labels that a Python program passes to `lenet_jax.train(data=...)`.
name: arrays
