# A straight warm-up, then a straight fall.
name: linear
warmup: 0.1
final: 0.0
