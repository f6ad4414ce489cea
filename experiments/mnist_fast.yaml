# 99% on MNIST in the least time: one epoch of a small network under Muon.
# The record to beat is tuomaso/train_mnist_fast: one epoch of a network twice as wide, under Adam.
defaults:
  - override /data: mnist
  - override /optim: muon
  - override /schedule: linear

expected: {accuracy: 0.99}

model:
  layers:
    - {type: conv, features: 16, kernel: 5, padding: valid, activation: relu}
    - {type: max_pool, size: 2}
    - {type: conv, features: 32, kernel: 5, padding: valid, activation: relu}
    - {type: max_pool, size: 2}
    - {type: dense, features: 64, activation: relu}
    - {type: dense, features: classes}
data: {validation: 0}
optim: {lr: 0.02, momentum: 0.7, weight_decay: 0.05, head_factor: 0.3, bias_factor: 0.3}
schedule: {warmup: 0.05}
train: {epochs: 1, batch_size: 256, label_smoothing: 0.05}
