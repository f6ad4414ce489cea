# Half a cosine up from 1/25 of the rate, then half a cosine down.
name: one_cycle
warmup: 0.3
final: 0.0
