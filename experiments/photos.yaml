# The recipe for a few hundred colour photos, held to its figure on 500 images of CIFAR-10.
# For your own: experiment=photos data=folder data.path=FOLDER data.size=32
defaults:
  - override /model: whitened
  - override /data: cifar10
  - override /optim: muon
  - override /schedule: linear

expected: {accuracy: 0.42}

data: {validation: 0, limit_train: 500}
augment:
  operations:
    - {type: flip}
    - {type: shift, pixels: 4}
    - {type: cutout, size: 0.3}
optim: {lr: 0.02, momentum: 0.9, weight_decay: 0.3, head_factor: 1.0, bias_factor: 1.0}
schedule: {warmup: 0.05}
train: {epochs: 60, batch_size: 64, label_smoothing: 0.2, views: 2}
