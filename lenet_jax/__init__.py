"""YAML-configured experiments with image classifiers."""

__version__ = "0.1.0"
