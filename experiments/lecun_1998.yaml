# LeNet-5 as published by LeCun, Bottou, Bengio and Haffner (1998): 20 passes, for a test error of 0.95%.
# The paper reaches 0.8% with shifts, scaling, squeezing and shear: add `augment=digits`.
# Departures: Muon on batches, where the paper takes one image at a time with a second-order method; the loss is
# cross-entropy on the scaled distances, with smoothed labels; and the output layer's glyphs are drawn anew.
defaults:
  - override /model: lenet5_1998
  - override /data: mnist
  - override /optim: muon
  - override /schedule: cosine
  - override /augment: none

published: {accuracy: 0.9905}
expected: {accuracy: 0.9905}

data: {normalize: [-0.1, 1.175], validation: 0}
optim: {lr: 0.006, momentum: 0.9, l2: 0.0, weight_decay: 0.1, clip: null, head_factor: 1.0, bias_factor: 1.0}
schedule: {warmup: 0.1, final: 0.0}
train:
  epochs: 20
  batch_size: 128
  loss: cross_entropy
  label_smoothing: 0.05
  average: null
  patience: null
  views: 1
  precision: float32
seed: 0
