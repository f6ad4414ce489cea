# The Deeplearning4j MNIST tutorial with one hidden layer of 1,000 units: two epochs at a constant rate.
# It follows that library's Xavier initializer and its Nesterov rule, and departs from the tutorial in nothing.
defaults:
  - override /model: mlp1000
  - override /data: mnist
  - override /optim: nesterov
  - override /schedule: constant
  - override /augment: none

published: {accuracy: 0.97}
expected: {accuracy: 0.97}

data: {normalize: unit, validation: 0}
optim: {lr: 0.006, momentum: 0.9, l2: 0.0001, weight_decay: 0.0, clip: null, lr_in_velocity: true}
train:
  epochs: 2
  batch_size: 10
  loss: cross_entropy
  label_smoothing: 0.0
  average: null
  patience: null
  views: 1
  precision: float32
seed: 123
