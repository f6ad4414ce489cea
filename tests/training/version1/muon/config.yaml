# The resolved config of this run. To repeat it: python -m lenet_jax experiment=path/to/config.yaml
model:
  name: e
  layers:
  - {type: conv, activation: none, features: 3, kernel: 1, stride: 1, padding: same, init: lecun_normal, bias: false, connections: null}
  - {type: batch_norm, activation: tanh, momentum: 0.9, epsilon: 1.0e-05, scale: true}
  - {type: dropout, activation: none, rate: 0.2}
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
  name: muon
  lr: 0.02
  momentum: 0.9
  l2: 0.0
  weight_decay: 0.05
  clip: null
  head_factor: 0.3
  bias_factor: 1.0
schedule:
  name: cosine
  warmup: 0.1
  final: 0.0
augment:
  name: e
  operations:
  - {type: shift, pixels: 1.0}
train:
  epochs: 3
  batch_size: 7
  loss: cross_entropy
  label_smoothing: 0.0
  average: 0.5
  patience: 5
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
