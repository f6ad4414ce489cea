# The resolved config of this run. To repeat it: python -m lenet_jax experiment=path/to/config.yaml
model:
  name: all_layers
  layers:
  - {type: conv, activation: none, features: 2, kernel: 2, stride: 1, padding: valid, init: whitening, bias: true, connections: null}
  - {type: conv, activation: gelu, features: 2, kernel: 3, stride: 1, padding: same, init: lecun_normal, bias: true, connections: [[0], [0, 1]]}
  - {type: subsample, activation: none}
  - {type: pad, activation: none, to: 6, value: 0.5}
  - type: residual
    activation: none
    layers:
    - {type: conv, activation: none, features: 3, kernel: 1, stride: 2, padding: same, init: identity, bias: true, connections: null}
    - {type: batch_norm, activation: none, momentum: 0.9, epsilon: 1.0e-05, scale: false}
  - {type: dropout, activation: none, rate: 0.2}
  - {type: dense, activation: tanh, features: 6, init: lecun_normal, bias: true}
  - {type: rbf, activation: none, features: classes, scale: 0.2}
data:
  name: mnist
  path: null
  size: 9
  fit: crop
  channels: auto
  normalize: standard
  cleanup: digits
  validation: 50
  test: auto
  limit_train: 96
  limit_test: 20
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
  epochs: 2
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
  checkpoint_seconds: 1.0e-09
  tensorboard: false
seed: 0
device: auto
devices: 1
