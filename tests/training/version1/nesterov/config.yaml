# The resolved config of this run. To repeat it: python -m lenet_jax experiment=path/to/config.yaml
model:
  name: e
  layers:
  - {type: dense, activation: none, features: 8, init: lecun_normal, bias: true}
  - {type: dense, activation: none, features: classes, init: lecun_normal, bias: true}
data:
  name: npz
  path: "bars.npz"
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
  lr: 0.02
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
  epochs: 3
  batch_size: 7
  loss: cross_entropy
  label_smoothing: 0.0
  average: null
  patience: null
  views: 1
  precision: float32
  deterministic: false
  init_from: null
  log_every: 5
  checkpoint_seconds: 30.0
  tensorboard: false
seed: 0
device: cpu
devices: auto
