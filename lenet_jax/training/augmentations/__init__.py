"""The bundled augmentations, in a file for each of the three stages in which `training/augment.py` applies them.

A user's augmentation changes one image. These take a whole batch, which is several times faster, and each stage has
its own two inputs.
"""

from lenet_jax.training.augmentations import geometry, mixing, pixels

__all__ = ["geometry", "mixing", "pixels"]
