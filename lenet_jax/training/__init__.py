"""The optimizer, augmentation, the step, and the one loop that trains every population."""
