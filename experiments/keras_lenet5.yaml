# LeNet-5 as a Keras MNIST tutorial trains it: tanh and average pooling, with five epochs of Adam.
# Departure: the tutorial validates on 5,000 images that it also trains on, so there is no validation split here.
defaults:
  - override /model: lenet5
  - override /data: mnist
  - override /optim: adam
  - override /schedule: constant
  - override /augment: none

published: {accuracy: 0.98}
expected: {accuracy: 0.98}

model.layers.0.init: glorot_uniform
model.layers.2.init: glorot_uniform
model.layers.4.init: glorot_uniform
model.layers.5.init: glorot_uniform
model.layers.6.init: glorot_uniform
data: {normalize: unit, validation: 0}
optim: {lr: 0.001, momentum: 0.9, beta2: 0.999, epsilon: 1.0e-7, l2: 0.0, weight_decay: 0.0, clip: null}
train:
  epochs: 5
  batch_size: 32
  loss: cross_entropy
  label_smoothing: 0.0
  average: null
  patience: null
  views: 1
  precision: float32
seed: 0
