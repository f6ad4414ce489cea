# LeNet-5 as published by LeCun, Bottou, Bengio and Haffner (1998): 20 passes, for a test error of 0.95%.
# The paper reaches 0.8% with shifts, scaling, squeezing and shear: add `augment=digits`.
# Departures: AdamW on batches, where the paper takes one image at a time with a second-order method; and the output
# layer's glyphs are drawn anew.
defaults:
  - override /model: lenet5_1998
  - override /data: mnist
  - override /optim: adamw
  - override /schedule: cosine
  - override /augment: none

published: {accuracy: 0.9905}
expected: {accuracy: 0.9905}

data: {normalize: [-0.1, 1.175], validation: 0}
optim: {lr: 0.002, momentum: 0.9, beta2: 0.999, epsilon: 1.0e-8, l2: 0.0, weight_decay: 0.05, clip: null}
schedule: {warmup: 0.05, final: 0.0}
train:
  epochs: 20
  batch_size: 64
  loss: cross_entropy
  label_smoothing: 0.0
  average: null
  patience: null
  views: 1
  precision: float32
seed: 0
