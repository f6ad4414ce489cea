# A straight warm-up, then half a cosine.
name: cosine
warmup: 0.1
final: 0.0
