# One hidden layer: 795,010 parameters on MNIST.
name: mlp1000
layers:
  - {type: dense, features: 1000, activation: relu, init: xavier}
  - {type: dense, features: classes, init: xavier}
