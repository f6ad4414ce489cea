# The Deeplearning4j CIFAR-10 tutorial: 512 epochs over 512 images, with mean squared logarithmic error.
# Its published figure cannot come from its own settings: no count of its 128 test images gives 0.8406.
# Departures: pixels are scaled to 0-1, since at the tutorial's 0-255 the network stays at chance; there are 10 classes,
# where a blank line gave it 11; and the test is on all 10,000 images.
defaults:
  - override /model: cifar_cnn
  - override /data: cifar10
  - override /optim: adam
  - override /schedule: constant
  - override /augment: none

published:
  accuracy: 0.8406
  reproducible: false
  note: The tutorial trains on 512 images and tests on 128, and no count of 128 images gives 84.06%.
expected: {accuracy: 0.30}

data: {normalize: unit, validation: 0, limit_train: 512, limit_test: null, seed: 1611}
optim: {lr: 0.001, momentum: 0.9, beta2: 0.999, epsilon: 1.0e-8, l2: 0.0, weight_decay: 0.0, clip: null}
train:
  epochs: 512
  batch_size: 16
  loss: msle
  label_smoothing: 0.0
  average: null
  patience: null
  views: 1
  precision: float32
seed: 1611
