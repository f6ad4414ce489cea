# As accurate on MNIST as one network gets in minutes on a CPU.
# The elastic distortion follows Simard, Steinkraus and Platt (2003); the network and the optimizer are newer.
defaults:
  - override /model: deep
  - override /data: mnist
  - override /optim: muon
  - override /schedule: linear

expected: {accuracy: 0.996, seeds: 1}

data: {validation: 0}
augment:
  operations:
    - {type: shift, pixels: 2}
    - {type: rotate, degrees: 12}
    - {type: zoom, amount: 0.1, squeeze: 0.1}
    - {type: elastic, pixels: 1}
optim: {lr: 0.005, momentum: 0.9, weight_decay: 0.1, head_factor: 1.0, bias_factor: 1.0}
schedule: {warmup: 0.05}
train: {epochs: 20, batch_size: 128, label_smoothing: 0.1}
