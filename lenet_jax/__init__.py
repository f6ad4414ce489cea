"""YAML-configured experiments with image classifiers."""
