"""Pretrained backbones, their weights, and the head that is trained on their features."""
