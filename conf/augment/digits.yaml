# For handwriting: small distortions, and never a flip.
name: digits
operations:
  - {type: shift, pixels: 2}
  - {type: rotate, degrees: 10}
  - {type: zoom, amount: 0.1, squeeze: 0.1}
  - {type: shear, degrees: 10}
