# One hidden layer: 79,510 parameters on MNIST.
name: mlp100
layers:
  - {type: dense, features: 100, activation: relu, init: xavier}
  - {type: dense, features: classes, init: xavier}
