# For photos of things that look the same in a mirror.
name: photos
operations:
  - {type: flip}
  - {type: shift, pixels: 3}
  - {type: brightness, amount: 0.15}
  - {type: contrast, amount: 0.15}
