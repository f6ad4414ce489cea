# The Deeplearning4j MNIST tutorial with one hidden layer of 100 units: one epoch. It publishes no accuracy.
# Departure: its L2 of 1e-4 acts there as a decoupled decay of 8e-7 a step, and is written here as one (8e-7 / 0.006).
defaults:
  - override /model: mlp100
  - override /data: mnist
  - override /optim: nesterov
  - override /schedule: constant
  - override /augment: none

expected: {accuracy: 0.9}

data: {normalize: unit, validation: 0}
optim: {lr: 0.006, momentum: 0.9, l2: 0.0, weight_decay: 0.0001333333333333333, clip: null, lr_in_velocity: true}
train:
  epochs: 1
  batch_size: 128
  loss: cross_entropy
  label_smoothing: 0.0
  average: null
  patience: null
  views: 1
  precision: float32
seed: 123
