# Fashion-MNIST at the level of the best small networks, in minutes on a CPU.
defaults:
  - override /model: deep
  - override /data: fashion_mnist
  - override /optim: muon
  - override /schedule: linear

expected: {accuracy: 0.93, seeds: 1}

data: {validation: 0}
augment:
  operations:
    - {type: flip}
    - {type: shift, pixels: 1}
optim: {lr: 0.01, momentum: 0.9, weight_decay: 0.1, head_factor: 1.0, bias_factor: 1.0}
schedule: {warmup: 0.05}
train: {epochs: 8, batch_size: 128, label_smoothing: 0.1, views: 2}
