"""From a path to a `Dataset`, without jax.

`files` lists what is there, `readers` find the labelled images in it, and `pixels` decodes and fits them.
`load` runs the rest in order: `formats`, `collection`, `cache`, `splits` and `audit`.
"""
