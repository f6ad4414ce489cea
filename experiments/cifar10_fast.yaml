# CIFAR-10 in seconds on a GPU, after Keller Jordan's airbench. Its expected figure was set on a JPEG copy of the data.
# Departures: weight decay in place of renormalised kernels, Adam for the other weights, and flips drawn at random.
defaults:
  - override /data: cifar10
  - override /optim: muon
  - override /schedule: linear

expected: {accuracy: 0.905}

model:
  layers:
    - {type: conv, features: 24, kernel: 2, padding: valid, init: whitening, bias: false, activation: gelu}
    - {type: conv, features: 64, init: identity, bias: false}
    - {type: max_pool, size: 2}
    - {type: batch_norm, momentum: 0.6, scale: false, activation: gelu}
    - {type: conv, features: 64, init: identity, bias: false}
    - {type: batch_norm, momentum: 0.6, scale: false, activation: gelu}
    - {type: conv, features: 256, init: identity, bias: false}
    - {type: max_pool, size: 2}
    - {type: batch_norm, momentum: 0.6, scale: false, activation: gelu}
    - {type: conv, features: 256, init: identity, bias: false}
    - {type: batch_norm, momentum: 0.6, scale: false, activation: gelu}
    - {type: conv, features: 256, init: identity, bias: false}
    - {type: max_pool, size: 2}
    - {type: batch_norm, momentum: 0.6, scale: false, activation: gelu}
    - {type: conv, features: 256, init: identity, bias: false}
    - {type: batch_norm, momentum: 0.6, scale: false, activation: gelu}
    - {type: global_max_pool}
    - {type: dense, features: classes, init: zeros}
data: {validation: 0}
augment:
  operations:
    - {type: flip}
    - {type: shift, pixels: 2}
optim: {lr: 0.025, momentum: 0.6, weight_decay: 0.4, head_factor: 0.12, bias_factor: 0.5}
schedule: {warmup: 0.05}
train: {epochs: 10, batch_size: 1000, label_smoothing: 0.2, views: 6, precision: bfloat16}
