# The 84.06% that the Deeplearning4j CIFAR-10 tutorial prints, earned on all 10,000 test images, on a CPU.
# The recipe is a narrow form of Keller Jordan's airbench. Its expected figure was set on a JPEG copy of the data.
defaults:
  - override /model: whitened
  - override /data: cifar10
  - override /optim: muon
  - override /schedule: linear

expected: {accuracy: 0.8406, seeds: 1}

data: {validation: 0}
augment:
  operations:
    - {type: flip}
    - {type: shift, pixels: 2}
optim: {lr: 0.015, momentum: 0.8, weight_decay: 0.1, head_factor: 1.0, bias_factor: 1.0}
schedule: {warmup: 0.05}
train: {epochs: 6, batch_size: 128, label_smoothing: 0.2, views: 6}
