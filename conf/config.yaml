# The defaults of a run. docs/configuration.md explains every key.
defaults:
  - _self_
  - model: lenet5
  - data: mnist
  - optim: nesterov
  - schedule: cosine
  - augment: none

train:
  epochs: auto
  batch_size: 64
  loss: cross_entropy
  label_smoothing: 0.0
  average: null
  patience: null
  views: 1
  precision: float32
  deterministic: false
  init_from: null
  log_every: 100
  checkpoint_seconds: 30
  tensorboard: false

run:
  name: null
  tags: []
  notes: null

seed: 0
device: auto
devices: auto
