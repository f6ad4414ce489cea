# LeNet-5 as LeCun, Bottou, Bengio and Haffner published it: 60,000 parameters on MNIST.
name: lenet5_1998
layers:
  - {type: pad, to: 32, value: -0.1}
  - {type: conv, features: 6, kernel: 5, padding: valid, activation: scaled_tanh}  # C1
  - {type: subsample, activation: scaled_tanh}  # S2
  - type: conv  # C3
    features: 16
    kernel: 5
    padding: valid
    activation: scaled_tanh
    connections: [
      [0, 1, 2], [1, 2, 3], [2, 3, 4], [3, 4, 5], [0, 4, 5], [0, 1, 5],
      [0, 1, 2, 3], [1, 2, 3, 4], [2, 3, 4, 5], [0, 3, 4, 5], [0, 1, 4, 5], [0, 1, 2, 5],
      [0, 1, 3, 4], [1, 2, 4, 5], [0, 2, 3, 5], [0, 1, 2, 3, 4, 5]]
  - {type: subsample, activation: scaled_tanh}  # S4
  - {type: dense, features: 120, activation: scaled_tanh}  # C5
  - {type: dense, features: 84, activation: scaled_tanh}  # F6
  - {type: rbf, features: classes, scale: 0.05}  # Softens the loss. The nearest glyph wins at any scale.
