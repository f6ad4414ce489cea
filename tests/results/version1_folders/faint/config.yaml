# The resolved config of this run. To repeat it: python -m lenet_jax experiment=path/to/config.yaml
model:
  name: mlp100
  layers:
  - {type: dense, activation: relu, features: 4, init: xavier, bias: true}
  - {type: dense, activation: none, features: classes, init: xavier, bias: true}
data:
  name: folder
  path: "/data/faint"
  size: auto
  fit: crop
  channels: auto
  normalize: standard
  cleanup: none
  validation: auto
  test: auto
  limit_train: null
  limit_test: null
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
  l2: 0.0005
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
  epochs: 4
  batch_size: 16
  loss: cross_entropy
  label_smoothing: 0.0
  average: null
  patience: null
  views: 1
  precision: float32
  deterministic: false
  init_from: null
  log_every: 100
  checkpoint_seconds: 30.0
  tensorboard: false
seed: 0
device: auto
devices: auto
