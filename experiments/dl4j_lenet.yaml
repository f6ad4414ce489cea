# The LeNet of the Deeplearning4j MNIST tutorial: one epoch of 1,112 steps at a falling rate.
# It follows that library's Xavier initializer and its Nesterov rule, which keeps the rate inside the velocity.
# Departure: the images come from the embedded IDX files, which hold the same bytes as the tutorial's PNG files.
# Unclipped, its first rate diverges for about one seed in five, in PyTorch too. `optim.clip=1` cures that.
defaults:
  - override /model: lenet5_wide
  - override /data: mnist
  - override /optim: nesterov
  - override /schedule: steps
  - override /augment: none

published: {accuracy: 0.9886}
expected: {accuracy: 0.9886, seeds: 7, unstable: true}

data: {normalize: unit, validation: 0}
optim: {lr: 0.06, momentum: 0.9, l2: 0.0005, weight_decay: 0.0, clip: null, lr_in_velocity: true}
schedule:
  factors:  # Of 0.06, for the tutorial's rates:
    - [0, 1.0]  # 0.06
    - [200, 0.8333333333333334]  # 0.05
    - [600, 0.4666666666666667]  # 0.028
    - [800, 0.1]  # 0.006
    - [1000, 0.016666666666666666]  # 0.001
train:
  epochs: 1
  batch_size: 54
  loss: cross_entropy
  label_smoothing: 0.0
  average: null
  patience: null
  views: 1
  precision: float32
seed: 1234
