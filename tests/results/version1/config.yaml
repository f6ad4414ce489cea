# The resolved config of this run. To repeat it: python -m lenet_jax experiment=path/to/config.yaml
model:
  name: mlp100
  layers:
  - {type: dense, activation: relu, features: 12, init: xavier, bias: true}
  - {type: dense, activation: none, features: classes, init: xavier, bias: true}
data:
  name: mnist
  path: null
  size: 8
  fit: crop
  channels: auto
  normalize: standard
  cleanup: digits
  validation: 50
  test: auto
  limit_train: 500
  limit_test: 50
  folds: null
  fold: 0
  class_weights: none
  seed: 0
  skip_unreadable: false
  label_column: null
  shape: null
  split: null
optim:
  name: nesterov
  lr: 0.1
  momentum: 0.9
  l2: 0.0001
  weight_decay: 0.0
  clip: 1.0
  lr_in_velocity: false
schedule:
  name: cosine
  warmup: 0.1
  final: 0.0
augment:
  name: none
  operations: []
train:
  epochs: 8
  batch_size: 64
  loss: cross_entropy
  label_smoothing: 0.0
  average: null
  patience: null
  views: 1
  precision: float32
  deterministic: false
  init_from: null
  log_every: 16
  checkpoint_seconds: 30.0
  tensorboard: false
seed: 0
device: auto
devices: auto
